"""Memory of all of a gateway's processes. Summed RSS counts shared pages more than once; PSS does not."""

import asyncio

from ..report import Goal, Row
from . import client, traffic

CALLS = 20_000
STEP = 1000
WIDTH = 8
STREAM_BYTES = 200_000_000
EVENT_PADDING = 4000
# The reader first takes nothing, then at most 25 MB a second.
STALL_SECONDS = 3
READ_BYTES = 256_000
READ_GAP_SECONDS = 0.01
SAMPLE_SECONDS = 0.1

SMALL = (Goal("<", 110),)
# Allocators and SQLite's page cache move a few MB with no leak. Over CALLS, this is 250 bytes a call.
FLAT = (Goal("≤", 5),)


def many_calls(field):
    async def samples(target):
        rss = []
        for _ in range(CALLS // STEP + 1):
            # `saturate` adds one call on each connection. The first step only sets the baseline.
            calls = STEP - WIDTH
            sent, _ = await client.saturate(target, traffic.small_call(), width=WIDTH, calls=calls, seconds=10)
            if sent < calls:
                raise target.tree.failure(f"is too slow for {CALLS:,} calls")
            rss.append(target.tree.rss_mb())
        return rss

    with field.gateways() as gateways:
        yield Row("Memory at rest, RSS", "MB", {each.name: each.tree.rss_mb() for each in gateways}, SMALL)
        yield Row("Memory at rest, PSS", "MB", {each.name: each.tree.pss_mb() for each in gateways})
        results = field.interleave([each for each in gateways if not each.is_peer], 1, samples)
    yield from _peak_and_growth(f"over {CALLS:,} calls", results)


def slow_reader(field):
    _, (event, *_), _ = traffic.stream_events(traffic.Stream(1, padding=EVENT_PADDING), with_usage=True)
    call = traffic.stream_call(traffic.Stream(STREAM_BYTES // len(event), padding=EVENT_PADDING))

    async def samples(target):
        rss = [target.tree.rss_mb()]
        async with client.connections(target, call) as (connection,):
            _throttle(connection)
            reading = asyncio.create_task(connection.send())
            try:
                while not reading.done():
                    await asyncio.wait([reading], timeout=SAMPLE_SECONDS)
                    rss.append(target.tree.rss_mb())
            finally:
                reading.cancel()
            reading.result()
        return rss

    with field.connects() as connects:
        results = field.interleave(connects, 1, samples)
    yield from _peak_and_growth(f"through {STREAM_BYTES // 1_000_000} MB to a slow reader", results)


def _throttle(connection):
    loop = asyncio.get_running_loop()
    receive = connection.data_received
    unpaid = 0

    def rest(seconds):
        connection.transport.pause_reading()
        loop.call_later(seconds, connection.transport.resume_reading)

    def receive_slowly(data):
        nonlocal unpaid
        receive(data)
        unpaid += len(data)
        if unpaid >= READ_BYTES:
            unpaid -= READ_BYTES
            rest(READ_GAP_SECONDS)

    connection.data_received = receive_slowly
    rest(STALL_SECONDS)


def _peak_and_growth(label, results):
    yield Row(f"Peak RSS {label}", "MB", {name: max(rss) for name, (rss,) in results.items()}, SMALL)
    yield Row(f"RSS growth {label}", "MB", {name: max(rss) - rss[0] for name, (rss,) in results.items()}, FLAT)
