"""Scenarios of streamed calls."""

import asyncio
from functools import partial
from statistics import median

from .. import rounds
from ..report import Goal, Row
from . import client
from .field import DIRECT, LITELLM
from .traffic import Stream, stream_call

ROUNDS = 5
AT_ONCE = 500
# When the client does not ask, Connect asks for it and has to take the usage event out again.
USAGE = {"usage asked for": True, "usage not asked for": False}
PACES = {"2 ms apart": Stream(200, gap_ms=2), "in bursts": Stream(1500)}
# Gateways do their bookkeeping after the last byte, and that is part of the cost.
SETTLE_SECONDS = 0.1


def first_byte(field):
    async def delays(target, call):
        return [reply.first_byte_ms for reply in await client.one_by_one(target, call, calls=40, seconds=0.5)]

    with field.gateways() as gateways:
        for label, asks_usage in USAGE.items():
            # The gap shows up a gateway that holds one event until the next arrives.
            call = stream_call(Stream(2, gap_ms=5), asks_usage=asks_usage)
            results = field.interleave([field.direct, *gateways], ROUNDS, partial(delays, call=call))
            values = {DIRECT: median(map(median, results[DIRECT]))} | rounds.added_median(results, DIRECT)
            yield Row(f"Added to a stream's first byte, {label}", "ms", values, (Goal("<", 1.5),))


def event_cpu(field):
    async def per_event(target, stream, asks_usage):
        # Taking away a one-event stream leaves the cost of events without the cost of a call.
        short = await _cpu_seconds(target, stream_call(Stream(1), asks_usage=asks_usage))
        long = await _cpu_seconds(target, stream_call(stream, asks_usage=asks_usage))
        return (long - short) / (stream.events - 1) * 1e6

    goals = (Goal("≤", 0.1, of=LITELLM),)
    with field.gateways() as gateways:
        for pace, stream in PACES.items():
            for label, asks_usage in USAGE.items():
                measure = partial(per_event, stream=stream, asks_usage=asks_usage)
                results = field.interleave(gateways, ROUNDS, measure)
                yield Row(f"CPU an event, {pace}, {label}", "µs", rounds.medians(results), goals)


def many_at_once(field):
    async def deliver(target):
        # The provider finishes no stream until all are open, so a gateway cannot pass by queueing them.
        call = stream_call(Stream(50, gap_ms=20, together=AT_ONCE), asks_usage=False)
        async with client.connections(target, call, AT_ONCE) as opened:
            replies = await asyncio.gather(*(connection.send() for connection in opened))
        return [reply.total_ms / 1000 for reply in replies]

    with field.connects() as connects:
        results = field.interleave([field.direct, *connects], 1, deliver)
    delivered = {name: len(durations) for name, (durations,) in results.items()}
    slowest = {name: max(durations) for name, (durations,) in results.items()}
    yield Row(f"{AT_ONCE} streams at once, delivered and metered", "", delivered, (Goal("≥", AT_ONCE),))
    yield Row(f"{AT_ONCE} streams at once, the slowest", "s", slowest)


async def _cpu_seconds(target, call):
    async with client.connections(target, call) as (connection,):
        before = target.tree.cpu_seconds()
        await connection.send()
        await asyncio.sleep(SETTLE_SECONDS)
        return target.tree.cpu_seconds() - before
