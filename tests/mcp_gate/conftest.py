from contextlib import suppress

import pytest

from tests.support.command import Connect
from tests.support.gate import Gate


@pytest.fixture
def connect(tmp_path, home):
    """Without a model provider, which no gate needs."""
    with Connect(tmp_path, home, "http://127.0.0.1:0") as command:
        yield command


@pytest.fixture
def start(connect):
    gates = []

    def start(*flags, **options):
        gates.append(Gate(connect, *flags, **options))
        return gates[-1]

    yield start
    for gate in gates:
        with suppress(BrokenPipeError), gate.process:
            gate.process.terminate()
