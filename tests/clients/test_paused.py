import subprocess

from tests.support.budgets import PAUSE, events, wait_until_paused
from tests.support.clients import CLAUDE, assert_metered, posts


def test_claude_code_waits_at_a_limit_and_finishes_once_it_is_raised(connect, provider):
    run = connect.start(*PAUSE, "--max-model-calls", "0", command=CLAUDE, stdin=subprocess.DEVNULL)
    paused = wait_until_paused(connect)
    assert (posts(provider), run.process.poll()) == ([], None)
    assert connect("runs", "resume", paused["id"], "--max-model-calls", "20").returncode == 0
    assert_metered(run.wait())
    assert events(run) == [("pause", "max_model_calls"), ("resume", None)]
