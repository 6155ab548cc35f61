"""How much longer a one-call script waits for its answer under `connect run`."""

import sys
from time import perf_counter

from .. import rounds
from ..processes import Tree
from ..report import Goal, Row
from . import traffic
from .field import DIRECT

ROUNDS = 9
SCRIPT = f"""
from openai import OpenAI

messages = [{{"role": "user", "content": "Name a building that stands by the sea."}}]
reply = OpenAI(max_retries=0, timeout=30).chat.completions.create(model="{traffic.MODEL}", messages=messages)
print(reply.choices[0].message.content, flush=True)
"""
COMMAND = [sys.executable, "-c", SCRIPT]


def first_answer(field):
    def alone():
        variables = {"OPENAI_BASE_URL": field.direct.base_url, "OPENAI_API_KEY": traffic.KEY}
        started = perf_counter()
        with Tree("The SDK script", COMMAND, field.scratch, piped=True, **variables) as tree:
            elapsed = _ms_to_answer(tree, started)
            tree.finish()
        return elapsed

    def behind(configuration):
        started = perf_counter()
        with configuration.start(COMMAND) as tree:
            elapsed = _ms_to_answer(tree, started)
            configuration.finish(tree, traffic.small_call().tally)
        return elapsed

    def measure(contender):
        return alone() if contender is field.direct else behind(contender)

    contenders = [field.direct, *field.configurations]
    rounds.interleave(contenders, 1, measure)  # Not timed: this round compiles bytecode and fills caches.
    values = rounds.medians(rounds.interleave(contenders, ROUNDS, measure))
    yield Row("OpenAI SDK script, start to first answer", "ms", values, (Goal("≤", 1.25, of=DIRECT),))


def _ms_to_answer(tree, started):
    line = tree.read_line()
    elapsed = (perf_counter() - started) * 1000
    if traffic.WORD not in line:
        raise tree.failure(f"printed {line!r} instead of the answer")
    return elapsed
