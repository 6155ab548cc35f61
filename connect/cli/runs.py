import json
import sys
import time
from contextlib import closing

import click

from connect.cli.options import as_recorded, current_home, home_option, json_option, run_argument
from connect.cli.runs_control import pause, resume, stop
from connect.cli.table import print_table
from connect.core.record_text import cost_text, describe_run, rough_duration
from connect.core.records import CallRecord, RunRecord, ToolSpan, run_json_lines
from connect.core.text import dollars, printable
from connect.store.ledger import Ledger

_TABLE_ROWS = 20


@click.group(invoke_without_command=True, subcommand_metavar="[COMMAND]")
@click.option("--agent", metavar="NAME", type=as_recorded, help="Only this agent's runs.")
@click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(1, 10**9),
    help=f"Only the newest N. Default: {_TABLE_ROWS}, or all with --json.",
)
@json_option
@home_option
@click.pass_context
def runs(context: click.Context, agent: str | None, limit: int | None, as_json: bool) -> None:
    """List runs, live ones too, newest first."""
    if context.invoked_subcommand:
        return
    with closing(Ledger(current_home())) as ledger:
        if as_json:
            click.echo(json.dumps([run.to_json() for run in ledger.runs(agent=agent, limit=limit)], indent=2))
            return
        shown = limit or _TABLE_ROWS
        found = ledger.runs(agent=agent, limit=shown + 1)
    if not found:
        whose = f" of {printable(agent)}" if agent else ""
        click.echo(f"No runs{whose} yet. Start one with: connect run -- COMMAND", err=True)
        return
    headings = ("RUN", "AGENT", "STATUS", "STARTED", ">TIME", ">CALLS", ">TOKENS", ">COST")
    print_table(headings, map(_run_row, found[:shown]))
    if len(found) > shown and limit is None:
        click.echo("There are older runs. --limit N shows more.", err=True)


@runs.command()
@run_argument
@json_option
@home_option
@click.pass_context
def show(context: click.Context, reference: str, as_json: bool) -> None:
    """Show one run with its calls.

    RUN is an id, the start of one, or `last`.
    """
    with closing(Ledger(current_home())) as ledger:
        run = ledger.find(reference)
        if as_json or (context.parent and context.parent.params["as_json"]):
            sys.stdout.writelines(run_json_lines(run, ledger.calls(run), ledger.spans(run)))
            return
        click.echo("\n".join(map(printable, describe_run(run))))
        if run.limits:
            click.echo("Limits: " + ", ".join(f"{name} {json.dumps(value)}" for name, value in run.limits.items()))
        for event in run.events:
            click.echo(printable(f"{event.at}  {event.kind}: {event.message}."))
        if run.totals.model_calls:
            click.echo()
            headings = (
                ">#",
                "STARTED",
                "MODEL",
                "STATUS",
                ">TIME",
                ">INPUT",
                ">CACHED",
                ">OUTPUT",
                ">COST",
                "",
            )
            print_table(headings, map(_call_row, ledger.calls(run)))
        if run.tool_calls:
            click.echo()
            print_table((">#", "STARTED", "TOOL", "DECISION", ">TIME", ""), map(_span_row, ledger.spans(run)))


for control in (pause, resume, stop):
    runs.add_command(control)


def _run_row(run: RunRecord) -> list[str]:
    elapsed = round((time.time() - run.started_at) * 1000) if run.status == "running" else run.duration_ms
    status = "paused" if run.paused else run.status
    why = run.limit_reached if run.paused else run.error_code or run.signal or run.exit_code
    return [
        run.id,
        run.agent,
        f"{status} ({why})" if why else status,
        time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started_at)),
        "" if elapsed is None else rough_duration(max(0, elapsed)),
        f"{run.totals.model_calls:,}",
        f"{run.totals.usage.total_tokens:,}",
        cost_text(run),
    ]


def _call_row(call: CallRecord) -> list[str]:
    outcome = "" if call.status and call.outcome in ("completed", "failed") else call.outcome
    return [
        str(call.number),
        time.strftime("%H:%M:%S", time.localtime(call.started_at)),
        call.model,
        f"{call.status or ''} {outcome}".strip(),
        "" if call.duration_ms is None else f"{call.duration_ms / 1000:.2f}s",
        f"{call.usage.input_tokens:,}",
        f"{call.usage.cached_input_tokens:,}",
        f"{call.usage.output_tokens:,}",
        "unknown" if call.cost_usd is None else dollars(call.cost_usd),
        "estimated" if call.estimated else "",
    ]


def _span_row(span: ToolSpan) -> list[str]:
    return [
        str(span.number),
        time.strftime("%H:%M:%S", time.localtime(span.started_at)),
        span.name,
        span.decision,
        "" if span.duration_ms is None else f"{span.duration_ms / 1000:.2f}s",
        "failed" if span.failed and span.decision == "allow" else "",
    ]
