"""`connect run` beside other model gateways, all in front of one stand-in provider."""

import sys
import time

from ..report import Table
from . import calls, memory, startup, streams
from .connect_run import POLICY
from .field import PEERS, open_field

__all__ = ["PEERS", "SCENARIOS", "measure"]

# A scenario takes the Field and yields report rows.
SCENARIOS = {
    "latency": calls.latency,
    "throughput": calls.throughput,
    "first-byte": streams.first_byte,
    "event-cpu": streams.event_cpu,
    "startup": startup.first_answer,
    "memory": memory.many_calls,
    "slow-reader": memory.slow_reader,
    "many-streams": streams.many_at_once,
}


def measure(scenarios, peer_names, options, scratch):
    columns = [("Connect", [], POLICY), *((f"Connect, {name}", flags, POLICY) for name, flags in options.variant)]
    with open_field(options.connect, columns, peer_names, scratch) as field:
        table = Table("Model gateway", field.columns, [connect.name for connect in field.configurations])
        table.notes.append('In the "Added" rows, Direct is the whole time with no gateway.')
        for name in scenarios:
            print(f"{name}: ", end="", file=sys.stderr, flush=True)
            started = time.monotonic()
            table.rows += SCENARIOS[name](field)
            table.notes += [f"Left out of `{name}`: {failure}" for failure in field.take_failures()]
            print(f"{time.monotonic() - started:.0f} s", file=sys.stderr)
    return table
