import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.replies import chat, chat_usage, json_reply, message, usual_reply
from tests.support.waiting import wait_until

PRICES = {
    "prices": {
        "gpt-4o": {"inputPerMTok": 2.5, "outputPerMTok": 10},
        "claude-*": {"inputPerMTok": 3, "outputPerMTok": 15, "cachedInputPerMTok": 0.3, "cacheWritePerMTok": 3.75},
    }
}
CALL_KEYS = ("model", "inputTokens", "cachedInputTokens", "cacheWriteTokens", "outputTokens", "costUsd", "estimated")


def shown(connect, run):
    return connect.json("runs", "show", run.exported["CONNECT_RUN_ID"], "--json")


def test_the_summary_and_the_ledger_give_the_same_full_record(connect, provider):
    usage = {"input_tokens": 100, "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 200}
    with connect.gateway("--agent", "nightly", "--allow-model", "*-*", policy=PRICES) as run:
        run.chat()
        run.chat("refused")
        provider.respond = lambda _: json_reply(message("claude-x", {**usage, "output_tokens": 10}))
        run.http.post(f"{run.anthropic_url}/v1/messages", json={"model": "claude-x", "messages": []})
    record = run.record
    expected = {
        "id": run.exported["CONNECT_RUN_ID"],
        "agent": "nightly",
        "status": "succeeded",
        "exitCode": 0,
        "errorCode": None,
        "modelCalls": 2,
        "refusedCalls": 1,
        "inputTokens": 1400,
        "outputTokens": 30,
        "totalTokens": 1430,
        "costUsd": 0.00195,
    }
    assert {key: record[key] for key in expected} == expected
    assert [tuple(call[key] for key in CALL_KEYS) for call in record["calls"]] == [
        ("gpt-4o", 100, 0, 0, 20, 0.00045, False),
        ("claude-x", 1300, 1000, 200, 10, 0.0015, False),
    ]
    assert all(call["status"] == 200 and call["durationMs"] >= 0 for call in record["calls"])
    assert shown(connect, run) == record
    assert connect.json("runs", "--json") == [{key: value for key, value in record.items() if key != "calls"}]
    for text in (run.stderr, connect("runs").stdout, connect("runs", "show", "last").stdout):
        assert all(part in text for part in (record["id"], "nightly", "succeeded", "1,430", "$0.00195"))


def test_a_live_run_is_listed_with_its_calls_so_far_and_an_unknown_cost_is_null(connect):
    with connect.gateway() as run:
        assert [(live["status"], live["exitCode"]) for live in connect.json("runs", "--json")] == [("running", None)]
        run.chat("a-model-of-my-own")
        wait_until(lambda: shown(connect, run)["totalTokens"] == 120)
        assert "running" in connect("runs").stdout
    assert (run.record["costUsd"], run.record["calls"][0]["costUsd"]) == (None, None)


def test_a_killed_run_is_lost_and_its_call_in_flight_is_charged_as_an_estimate(connect, provider):
    released = threading.Event()
    with ThreadPoolExecutor() as pool, connect.gateway(policy=PRICES) as run:
        run.chat()
        provider.respond = lambda request: released.wait(60) and usual_reply(request)
        pool.submit(run.chat)
        try:
            wait_until(lambda: len(shown(connect, run)["calls"]) == 2)
            run.process.send_signal(signal.SIGKILL)
            run.process.wait()
        finally:
            released.set()
    record = shown(connect, run)
    done, cut_off = record["calls"]
    assert (record["status"], record["exitCode"], record["modelCalls"]) == ("lost", None, 2)
    assert (done["estimated"], cut_off["estimated"]) == (False, True)
    assert record["inputTokens"] == 100 + cut_off["inputTokens"] > 100
    assert record["costUsd"] == pytest.approx(done["costUsd"] + cut_off["costUsd"])
    assert "lost" in connect("runs").stdout


def test_runs_that_start_together_on_a_fresh_home_are_all_recorded(connect):
    runs = [connect.start("-q", "--agent", f"agent-{number % 2}", command=["true"]) for number in range(6)]
    assert [(run.wait().status, run.stderr) for run in runs] == [(0, "")] * 6
    listed = connect.json("runs", "--json")
    assert {(run["id"], run["status"]) for run in listed} == {(run.record["id"], "succeeded") for run in runs}
    assert listed == sorted(listed, key=lambda run: run["startedAt"], reverse=True)
    wanted = [run for run in listed if run["agent"] == "agent-1"][:2]
    assert connect.json("runs", "--json", "--agent", "agent-1", "--limit", "2") == wanted
    assert connect.json("runs", "show", listed[3]["id"][:9], "--json")["id"] == listed[3]["id"]


def test_control_characters_in_names_stay_text(connect, provider):
    name = "a\x1b]0;title\x07\r\x9bb"
    with connect.gateway("--agent", name, "--output", name, "--allow-model", "a*") as run:
        run.chat(name)
        run.chat(f"refused {name}")
    assert run.record["agent"] == name
    for text in (run.stderr, connect("runs").stdout, connect("runs", "show", "last").stdout):
        assert all(line.isprintable() for line in text.split("\n"))
        assert "a\\x1b]0;title\\x07\\r\\x9bb" in text


def test_names_that_are_not_unicode_are_recorded_and_can_be_looked_up(connect, provider):
    name = "caf\udce9"
    provider.respond = lambda _: json_reply(chat(name, chat_usage()))
    with connect.gateway("--agent", name, "--output", name) as run:
        run.chat()
    assert (run.status, len(run.record["calls"])) == (0, 1)
    assert shown(connect, run) == run.record
    assert len(connect.json("runs", "--json", "--agent", name)) == 1
    assert "There is no run" in connect("runs", "show", name).stderr


def test_an_empty_history_says_so_on_stderr(connect):
    assert connect.json("runs", "--json") == []
    done = connect("runs")
    assert (done.returncode, done.stdout) == (0, "")
    assert "No runs yet" in done.stderr
    done = connect("runs", "show", "abc")
    assert (done.returncode, done.stdout) == (1, "")
    assert "There is no run 'abc'" in done.stderr
