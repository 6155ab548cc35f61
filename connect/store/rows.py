"""Records to rows and back."""

import json
from dataclasses import asdict
from decimal import Decimal
from typing import Any

from connect.core.budget import Totals
from connect.core.records import CallRecord, OutputCheck, Refused, RunRecord
from connect.core.usage import Usage

Row = tuple[Any, ...]


def run_row(run: RunRecord) -> Row:
    return run.id, run.agent, run.started_at, json.dumps(asdict(run), default=str)


def run_from(record: str) -> RunRecord:
    values = json.loads(record)
    totals = values["totals"]
    totals.update(usage=Usage(**totals["usage"]), priced_cost_usd=Decimal(totals["priced_cost_usd"]))
    values.update(
        totals=Totals(**totals),
        refusals=[Refused(**kind) for kind in values["refusals"]],
        outputs=[OutputCheck(**output) for output in values["outputs"]],
    )
    return RunRecord(**values)


def call_row(run_id: str, call: CallRecord) -> Row:
    usage = call.usage
    return (
        run_id,
        call.number,
        call.started_at,
        call.upstream,
        call.model,
        usage.input_tokens,
        usage.output_tokens,
        usage.cached_input_tokens,
        usage.cache_write_tokens,
        usage.cache_write_1h_tokens,
        usage.web_searches,
        None if call.cost_usd is None else str(call.cost_usd),
        call.estimated,
        call.outcome,
        call.status,
        call.duration_ms,
    )


def call_from(row: Row) -> CallRecord:
    _, number, started_at, upstream, model, *counts, cost, estimated, outcome, status, duration_ms = row
    cost_usd = None if cost is None else Decimal(cost)
    return CallRecord(
        number,
        started_at,
        upstream,
        model,
        Usage(*counts),
        cost_usd,
        bool(estimated),
        outcome,
        status,
        duration_ms,
    )
