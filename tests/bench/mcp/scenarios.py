"""Each figure is a total, from the client to the server and back."""

from itertools import count
from statistics import median
from time import perf_counter

from .. import rounds
from ..report import Goal, Row
from .field import DIRECT, RELAY
from .programs import server

SMALL_ROUNDS, SMALL_CALLS = 14, 50
LARGE_ROUNDS = 7
START_ROUNDS = 7
MEMORY_CALLS = 500

_numbers = count()


def small_call(field):
    with field.sessions() as sessions:
        values = _warm_medians(sessions, SMALL_ROUNDS, lambda each: median(_echo(each) for _ in range(SMALL_CALLS)))
    yield Row("Small call", "ms", values, _half_of_best_peer(field, values))


def large_result(field):
    text = server.large_text()
    with field.sessions() as sessions:
        values = _warm_medians(sessions, LARGE_ROUNDS, lambda each: each.timed_call("read_large", {}, text))
    yield Row("5 MB result", "ms", values, (Goal("≤", 1.5, of=RELAY),))


def first_list(field):
    def measure(contender):
        started = perf_counter()
        with contender.start() as session:
            listed = session.open()
            contender.finish(session)
        return (listed - started) * 1000

    values = _warm_medians(field.contenders, START_ROUNDS, measure)
    yield Row("Start to first tool list", "ms", values, _half_of_best_peer(field, values))


def memory(field):
    def measure(session):
        for _ in range(MEMORY_CALLS):
            _echo(session)
        return session.gate_rss_mb()

    with field.sessions() as sessions:
        values = {session.name: measure(session) for session in sessions if session.name != DIRECT}
    yield Row(f"RSS after {MEMORY_CALLS:,} calls, without the server", "MB", values, _half_of_best_peer(field, values))


def _echo(session):
    text = f"Name building {next(_numbers)} that stands by the sea."
    return session.timed_call("echo", {"text": text}, text)


def _warm_medians(contenders, number, measure):
    rounds.interleave(contenders, 1, measure)  # Not timed: this round compiles bytecode and fills caches.
    return rounds.medians(rounds.interleave(contenders, number, measure))


def _half_of_best_peer(field, values):
    best = min((peer.name for peer in field.peers), key=values.get, default="the best peer")
    return (Goal("≤", 0.5, of=best),)
