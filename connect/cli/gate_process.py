"""The process that `connect mcp` becomes, and where a gate's parts are wired together. It does not load Click."""

import os
from typing import NamedTuple

from connect.core.tools import ToolPolicy
from connect.process.tethered import Tethered


class GatePlan(NamedTuple):
    server: Tethered
    rules: ToolPolicy
    home: str
    audit_path: str
    audit_arguments: bool
    agent: str | None
    program: str
    """The server's program, without its arguments, which can hold keys."""


def main() -> None:
    from connect.process.handover import take_over
    from connect.process.signals import exit_like
    from connect.store.audit import AuditLog
    from mcp_gate.journal import Journal
    from mcp_gate.stdio import StdioGate
    from mcp_gate.warnings import warn

    plan = GatePlan(*take_over())
    context = {"source": "mcp", "agent": plan.agent, "server": plan.program, "session": os.urandom(6).hex()}
    run = None
    if plan.agent is not None:
        from connect.store.home import Home
        from mcp_gate.named_run import NamedRun

        run = NamedRun(Home.locate(plan.home), plan.agent, plan.rules)
        context["session"] = run.record.id
    journal = Journal(AuditLog(plan.audit_path).write, warn, context, with_arguments=plan.audit_arguments, spans=run)
    gate = StdioGate(plan.server, plan.rules, journal)
    if run:
        run.attach(gate, plan.server.marker)
    status = gate.serve()
    exit_like(run.conclude(status) if run else status)


if __name__ == "__main__":
    main()
