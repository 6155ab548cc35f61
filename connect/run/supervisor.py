"""Watches one run from the agent's start to its record."""

import asyncio
import logging
import os
import signal
import socket
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from connect.core.budget import Breach
from connect.core.durations import format_duration
from connect.gateway.account import Account
from connect.gateway.gateway import Gateway
from connect.gateway.locator import Locator
from connect.gateway.network import Network
from connect.gateway.providers import Providers
from connect.gateway.refusals import Refusal
from connect.process.channel import Channel
from connect.process.clock import wall_seconds
from connect.process.descriptors import release_descriptors
from connect.process.signals import RELAYED, shell_status, signal_name
from connect.process.terminal import restore_terminal
from connect.process.tree import Tree, adopt_orphans, reap_children
from connect.run.environment import RUN_VARIABLE
from connect.run.notices import Notices
from connect.run.plan import FAULT_EXIT_STATUS, LIMIT_EXIT_STATUS, Plan
from connect.run.proxy import serve
from connect.run.report import report
from connect.store import liveness
from connect.store.fault_log import log_fault
from connect.store.recorder import Recorder

if TYPE_CHECKING:
    from connect.run.inspection.inspector import Inspector

MAX_DELIVERY_SECONDS = 600.0
"""How long a stop waits for calls in flight: the SDKs' own timeout."""
_READING_SECONDS = 0.5
"""Time for the agent to take in its last reply, or the refusal, before it is terminated."""


def supervise(plan: Plan) -> int:
    """Returns the status to exit with, negative for a signal."""
    release_descriptors(*([0] if plan.options.summary_is_stream else [0, 1]))
    # Libraries' log lines can quote headers and bodies, and the terminal is the agent's.
    logging.disable(logging.CRITICAL)
    # The loop is never closed: that would hand the relayed signals back their power to kill us.
    loop = asyncio.new_event_loop()
    return loop.run_until_complete(_Supervisor(plan).run())


class _Supervisor:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._keeper = Channel(socket.socket(fileno=plan.keeper))
        self._recorder = Recorder(plan.options.home)
        self._account = Account(plan.policy, plan.record, self._recorder.save)
        self._account.on_breach = self._on_breach
        locator = Locator(plan.routes, Providers(plan.policy.upstreams))
        self._gateway = Gateway(locator, self._account, Network(os.environ), self._on_fault)
        self._notices = Notices(self._on_fault)
        self._inspector: Inspector | None = None
        self._faulted = False
        self._cancellation: tuple[Refusal, int] | None = None
        self._stopping: asyncio.Task[None] | None = None
        self._finished: dict[str, Any] | None = None
        self._keeper_gone = asyncio.Event()

    async def run(self) -> int:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(lambda _, context: self._on_loop_error(context))
        for number in RELAYED:
            loop.add_signal_handler(number, self._relay, number)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, RELAYED)
        loop.add_reader(self._keeper.fileno(), self._hear_keeper)
        self._account.save()
        try:
            listener = socket.socket(fileno=self._plan.listener)
            await serve(listener, self._gateway, self._plan.interception, self._start_debugging())
        except Exception as error:
            self._on_fault(error)
            self._stop_now(Refusal("internal_error", "Connect's gateway could not start"), FAULT_EXIT_STATUS)
        await self._keeper_gone.wait()
        return self._conclude()

    def _start_debugging(self) -> list[object]:
        """Returns the addons that it needs."""
        if self._plan.options.verbose:
            from connect.run.verbose import announce_calls

            announce_calls(self._account, self._notices)
        if self._plan.destinations:
            from connect.run.inspection.inspector import Inspector

            self._inspector = Inspector(self._plan.destinations, self._plan.options, self._gateway)
        return self._inspector.observers if self._inspector else []

    def _relay(self, number: int) -> None:
        self._keeper.send("signal", number=number, reached_group=self._plan.witness.saw(number))

    def _hear_keeper(self) -> None:
        messages = self._keeper.receive()
        if messages is None:
            asyncio.get_running_loop().remove_reader(self._keeper.fileno())
            self._keeper_gone.set()
        for message in messages or ():
            match message["kind"]:
                case "deadline":
                    allowed = format_duration(self._plan.policy.max_runtime or 0)
                    reason = Refusal("max_runtime", f"the max_runtime limit of {allowed} was reached")
                    self._cancel(reason, LIMIT_EXIT_STATUS)
                case "exited":
                    self._keeper.send("stop" if self._cancellation else "release")
                case "finished":
                    self._finished = message

    def _on_breach(self, breach: Breach) -> None:
        if self._plan.policy.on_limit == "stop" and self._cancellation is None:
            self._cancel(Refusal(breach.limit, str(breach)), LIMIT_EXIT_STATUS)
            self._stopping = asyncio.create_task(self._stop_after_delivery())

    async def _stop_after_delivery(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._gateway.idle.wait(), MAX_DELIVERY_SECONDS)
        await asyncio.sleep(_READING_SECONDS)
        self._keeper.send("stop")

    def _stop_now(self, reason: Refusal, exit_status: int) -> None:
        self._cancel(reason, exit_status)
        self._keeper.send("stop")

    def _cancel(self, reason: Refusal, exit_status: int) -> None:
        self._cancellation = self._cancellation or (reason, exit_status)
        self._account.close(reason)

    def _on_loop_error(self, context: dict[str, Any]) -> None:
        error = context.get("exception")
        if error is not None and not isinstance(error, ConnectionError):
            self._on_fault(error)

    def _on_fault(self, error: BaseException) -> None:
        self._faulted = True
        log_fault(self._plan.options.home, self._plan.record.id, error)

    def _conclude(self) -> int:
        plan, record = self._plan, self._plan.record
        plan.witness.dismiss()
        finished = self._finished or self._end_orphans()
        self._account.finish()

        status: int = finished["status"]
        if self._cancellation:
            reason, status = self._cancellation
            record.status = "failed" if reason.code == "internal_error" else "canceled"
            record.error_code, record.error_message = reason.code, reason.reason
        else:
            record.status = "succeeded" if status == 0 else "failed"
            record.signal = signal_name(-status) if status < 0 else None
        if self._cancellation or status < 0:
            restore_terminal(plan.terminal)
        record.exit_code = shell_status(status)
        record.duration_ms = round((wall_seconds() - plan.started) * 1000)
        record.ended_processes, record.surviving_processes = finished["ended"], finished["survivors"]
        record.outputs = [output.check() for output in plan.outputs]
        self._account.save()
        self._recorder.close()
        liveness.release(plan.options.home, record.id)
        self._notices.close()
        notes = self._inspector.close() if self._inspector else []
        report(plan, self._recorder, unreachable=self._gateway.unreachable, faulted=self._faulted, notes=notes)
        return status

    def _end_orphans(self) -> dict[str, Any]:
        """The keeper was killed, and its children are ours now."""
        self._cancel(Refusal("internal_error", "Connect's keeper process was killed"), FAULT_EXIT_STATUS)
        marker = None if adopt_orphans() else (RUN_VARIABLE, self._plan.record.id)
        survivors = Tree(reap_children, marker).end(self._plan.policy.stop_grace)
        self._plan.scratch.remove()
        return {"status": FAULT_EXIT_STATUS, "ended": [], "survivors": survivors}
