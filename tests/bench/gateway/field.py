"""The contenders: the provider itself, Connect in each configuration, and the peers."""

import asyncio
import json
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .. import CHECKOUT, BenchError, rounds
from ..peers import CATALOG
from ..processes import Tree, free_port
from . import client, traffic
from .connect_run import Configuration

DIRECT = "Direct"
PORTKEY = CATALOG["portkey"].title
LITELLM = CATALOG["litellm"].title


@contextmanager
def portkey(upstream, home):
    port = free_port()
    command = [*CATALOG["portkey"].command("build/start-server.js"), f"--port={port}", "--headless"]
    headers = {"x-portkey-provider": "openai", "x-portkey-custom-host": upstream}
    with Tree(PORTKEY, command, home) as tree:
        tree.wait_for_port(port)
        yield client.Target(PORTKEY, f"http://127.0.0.1:{port}/v1", tree, headers, is_peer=True)


@contextmanager
def litellm(upstream, home):
    port = free_port()
    route = {"model": f"openai/{traffic.MODEL}", "api_base": upstream, "api_key": traffic.KEY}
    settings = {
        "model_list": [{"model_name": traffic.MODEL, "litellm_params": route}],
        "litellm_settings": {"telemetry": False},
        "general_settings": {"master_key": traffic.KEY},
    }
    config = home / "config.yaml"
    config.write_text(json.dumps(settings))
    options = ["--config", config, "--host", "127.0.0.1", "--port", str(port)]
    command = [*CATALOG["litellm"].command("litellm"), *options]
    with Tree(LITELLM, command, home, LITELLM_LOCAL_MODEL_COST_MAP="True") as tree:
        tree.wait_for_port(port)
        yield client.Target(LITELLM, f"http://127.0.0.1:{port}/v1", tree, is_peer=True)


PEERS = {"portkey": portkey, "litellm": litellm}


class Field:
    def __init__(self, upstream, configurations, peer_names, scratch, stack):
        self.direct = client.Target(DIRECT, upstream)
        self.configurations = configurations
        self.scratch = scratch
        self.columns = [DIRECT, *(each.name for each in configurations)]
        self.columns += [CATALOG[name].title for name in peer_names]
        if len(set(self.columns)) < len(self.columns):
            raise BenchError("two columns have the same name; give each --variant its own")
        self._peer_names, self._stack = peer_names, stack
        self._peers = None
        self._failures = {}

    @contextmanager
    def connects(self):
        """A fresh, warm run for each configuration. Leaving the block checks what each one metered."""
        with ExitStack() as stack:
            yield [_warm(stack.enter_context(each.gateway())) for each in self.configurations]

    @contextmanager
    def gateways(self):
        """Those runs and the peers, which are slow to start and so stay up from their first use."""
        if self._peers is None:
            starts = [PEERS[name](self.direct.base_url, _home(self.scratch)) for name in self._peer_names]
            self._peers = [_warm(self._stack.enter_context(start)) for start in starts]
        with self.connects() as connects:
            yield connects + self._peers

    def interleave(self, targets, count, measure):
        """Await `measure(target)` in rounds. A wrong reply drops a peer and is otherwise fatal."""

        def attempt(target):
            try:
                return asyncio.run(measure(target))
            except client.WrongReplyError as error:
                if not target.is_peer:
                    raise
                self._failures.setdefault(target.name, error)
                return None

        return rounds.interleave(targets, count, attempt)

    def take_failures(self):
        failures, self._failures = self._failures, {}
        return failures.values()


@contextmanager
def open_field(executable, columns, peer_names, scratch):
    """Each of `columns` is a name, flags and a policy for Connect."""
    command = [sys.executable, "-m", f"{__package__}.provider"]
    with ExitStack() as stack:
        provider = Tree("The provider", command, _home(scratch), piped=True, PYTHONPATH=str(CHECKOUT))
        upstream = f"http://127.0.0.1:{stack.enter_context(provider).read_line()}/v1"
        configurations = [
            Configuration(name, executable, flags, policy, upstream, scratch) for name, flags, policy in columns
        ]
        yield Field(upstream, configurations, peer_names, scratch, stack)


def _home(scratch):
    return Path(tempfile.mkdtemp(dir=scratch))


def _warm(target):
    """Get past lazy imports and Node's compiler."""
    try:
        asyncio.run(client.one_by_one(target, traffic.small_call(), calls=1000, seconds=2))
    except client.WrongReplyError as error:
        raise target.tree.failure(f"failed its warm-up ({error})") from error
    return target
