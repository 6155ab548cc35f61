"""Scenarios of calls that are not streamed."""

from functools import partial
from statistics import median

from .. import rounds
from ..report import Goal, Row
from . import client, traffic
from .field import DIRECT, LITELLM, PORTKEY

ROUNDS = 7
CONNECTIONS = 32


def latency(field):
    async def durations(target, call, calls):
        return [reply.total_ms for reply in await client.one_by_one(target, call, calls=calls, seconds=1)]

    goals = (Goal("≤", 0.5, of=PORTKEY), Goal("≤", 0.1, of=LITELLM))
    sizes = [("small call", traffic.small_call(), 400), ("500 KB request", traffic.large_call(), 80)]
    with field.gateways() as gateways:
        for label, call, calls in sizes:
            measure = partial(durations, call=call, calls=calls)
            results = field.interleave([field.direct, *gateways], ROUNDS, measure)
            alone = {DIRECT: median(map(median, results[DIRECT]))}
            yield Row(f"Added p50, {label}", "ms", alone | rounds.added_median(results, DIRECT), goals)
            yield Row(f"Added p99, {label}", "ms", rounds.added_p99(results, DIRECT))


def throughput(field):
    async def rate(target):
        call = traffic.small_call()
        calls, seconds = await client.saturate(target, call, width=CONNECTIONS, calls=10_000, seconds=1)
        return calls / seconds

    with field.gateways() as gateways:
        results = field.interleave([field.direct, *gateways], ROUNDS, rate)
    goals = (Goal("≥", 2, of=PORTKEY), Goal("≥", 10, of=LITELLM))
    yield Row(f"Calls a second, {CONNECTIONS} connections", "", rounds.medians(results), goals)
