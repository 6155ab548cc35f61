import json
import os

import psutil
import pytest

from connect.core.records import Event, RunRecord
from connect.run import notify
from tests.support.budgets import PAUSE, budget, events, obey
from tests.support.processes import alive, bare_python
from tests.support.shell import Shell
from tests.support.waiting import wait_until


def test_each_limit_warns_once_at_80_percent(connect):
    policy = {"maxModelCalls": 5, "maxOutputTokens": 126} | budget("month", maxTotalTokens=600)
    with connect.gateway(policy=policy) as run:
        assert all(run.chat().is_success for _ in range(5))
    assert events(run) == [("warning", "max_model_calls"), ("warning", "max_monthly_total_tokens")]
    assert (run.status, run.stderr.count("Warning: 80%")) == (0, 2)
    assert [event["message"].rpartition("(")[2] for event in run.record["events"]] == ["4 used)", "480 used)"]


def test_a_warning_a_pause_and_a_stop_reach_the_notify_command_in_order(connect):
    with connect.gateway(*PAUSE, "--max-total-tokens", "100", "--notify", "cat >> told") as run:
        assert run.chat().is_success
        obey(connect, "stop", run)
    told = list(map(json.loads, (connect.folder / "told").read_text().splitlines()))
    assert [(each["event"], each["limit"]) for each in told] == [
        ("warning", "max_total_tokens"),
        ("pause", "max_total_tokens"),
        ("stop", "local_cancel"),
    ]
    assert {each["runId"] for each in told} == {run.record["id"]}
    assert f"connect runs resume {run.record['id']} --max-total-tokens" in run.stderr


def test_a_notify_command_that_hangs_and_then_fails_is_reported_and_holds_up_no_call(connect):
    os.mkfifo(connect.folder / "gate")
    with connect.gateway("--max-model-calls", "5", "--notify", "cat gate; echo noise; exit 3") as run:
        assert all(run.chat().is_success for _ in range(5))
        (connect.folder / "gate").write_text("")
    assert (run.status, run.stdout) == (0, "")
    assert "--notify command exited with 3" in run.stderr


def test_a_notify_command_that_never_ends_is_ended_with_its_children(tmp_path, monkeypatch):
    monkeypatch.setattr(notify, "MAX_NOTIFY_SECONDS", 1)
    notifier, child = notify.Notifier(f"sleep 600 & echo $! > {tmp_path}/child; wait"), tmp_path / "child"
    notifier.tell(Event("warning", "", ""), RunRecord(id="run", agent="test", started_at=0))
    assert "was ended" in notifier.close()[0]
    if child.exists() and (pid := child.read_text()):
        wait_until(lambda: not alive(process for process in psutil.process_iter() if process.pid == int(pid)))


@pytest.mark.parametrize("raw", [False, True], ids=["lines", "full-screen"])
def test_a_warning_is_always_recorded_but_not_printed_over_a_full_screen_agent(connect, raw):
    agent = bare_python(f"""
        import os, tty, urllib.request
        if {raw}:
            tty.setcbreak(0)
        urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", b'{{"model": "own"}}').read()
    """)
    with Shell(connect) as shell:
        shell.start("--max-total-tokens", "130", "--summary", "run.json", command=agent)
        shell.expect_exact("succeeded")
        assert ("Warning" in shell.before) != raw
        assert shell.last_status() == 0
    assert [event["kind"] for event in json.loads((connect.folder / "run.json").read_text())["events"]] == ["warning"]
