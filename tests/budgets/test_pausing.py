import json
import time
from datetime import datetime

import pytest
from websockets.sync.client import connect as open_socket

from connect.store.control_socket import send_control
from connect.store.home import Home
from tests.support.budgets import (
    PAUSE,
    begin_call,
    budget,
    catch_up,
    control,
    end_call,
    events,
    model_calls,
    obey,
    withhold_replies,
)
from tests.support.calls import PRICED
from tests.support.command import CONNECT
from tests.support.processes import WAITS, alive, bare_python, printed_processes
from tests.support.socket_provider import last_event, send_turn, socket_provider, take_turn
from tests.support.waiting import wait_until


def test_a_pause_lets_answers_finish_holds_new_calls_and_drops_those_whose_client_left(connect, provider):
    gate = withhold_replies(provider)
    with connect.gateway() as run:
        answered = begin_call(run)
        wait_until(lambda: provider.requests)
        obey(connect, "pause", run)
        held, abandoned = begin_call(run), begin_call(run, user="left")
        gate.set()
        assert end_call(answered) == 200
        catch_up(run)
        abandoned.close()
        wait_until(lambda: connect.json("runs", "show", "last", "--json")["paused"])
        assert len(model_calls(provider)) == 1
        assert "1 call held" in obey(connect, "resume", run)
        assert (end_call(held), run.chat().status_code) == (200, 200)
    assert (len(model_calls(provider)), run.record["modelCalls"], run.record["refusedCalls"]) == (3, 3, 0)
    assert (run.status, run.record["paused"], events(run)) == (0, False, [("pause", None), ("resume", None)])


def test_a_run_stays_paused_until_every_limit_that_it_has_reached_is_raised(connect, provider):
    names = ["model-calls", "total-tokens", "input-tokens", "output-tokens", "cost-usd", "daily-cost-usd"]
    one_call = ["1", "120", "100", "20", "0.12", "0.12"]
    flags = [f"--max-{name}={amount}" for name, amount in zip(names, one_call, strict=True)]
    with connect.gateway(*PAUSE, *flags, policy=PRICED | budget("week", maxModelCalls=1)) as run:
        assert run.chat().is_success
        held = begin_call(run)
        catch_up(run)
        for name in names:
            done = control(connect, "resume", run, f"--max-{name}", "100000")
            assert (done.returncode, "stays paused" in done.stderr) == (1, True)
        assert ("max_weekly_model_calls" in done.stderr, len(model_calls(provider))) == (True, 1)
        obey(connect, "resume", run, "--policy", connect.policy(budget("week", maxModelCalls=9)))
        assert end_call(held) == 200
    assert (run.status, run.record["limitReached"], run.record["limits"]["maxCostUsd"]) == (0, None, 100000)


def test_held_calls_meet_the_new_limits_on_resume(connect, provider):
    with connect.gateway(*PAUSE, "--max-model-calls", "0") as run:
        calls = []
        for model in ("own", "gpt-4o", "gpt-4o"):
            calls.append(begin_call(run, model=model))
            catch_up(run)
        obey(connect, "resume", run, "--max-model-calls", "1", "--max-cost-usd", "5", "--price-catalog")
        assert [end_call(call) for call in calls[:2]] == [400, 200]
        obey(connect, "stop", run)
        assert end_call(calls[2]) == 400
    assert [kind for kind, _ in events(run) if kind != "warning"] == ["pause", "resume", "pause", "stop"]
    assert len(model_calls(provider)) == 1


def test_a_run_outlives_a_runtime_limit_that_was_raised_and_is_warned_of_the_new_one(connect, home):
    with connect.gateway("--max-runtime", "5s") as run:
        done = control(connect, "resume", run, "--max-runtime", "1h")
        record = connect.json("runs", "show", "last", "--json")
        started = datetime.fromisoformat(record["startedAt"]).timestamp()
        if time.time() > started + 4:
            pytest.skip("the machine was too slow to raise the limit in time")
        assert done.returncode == 0
        wait_until(lambda: time.time() > started + 5.5)
        assert run.chat().is_success
        # Sent directly, since the command could take the last fifth of the run to start.
        changes = {"maxRuntime": f"{(time.time() - started) * 1.25:.2f}s"}
        send_control(Home(home), record["id"], {"action": "resume", "changes": changes})
        run.process.wait(30)
    assert (run.status, events(run)) == (124, [("warning", "max_runtime"), ("stop", "max_runtime")])


def test_websocket_turns_are_held_in_order_and_dropped_if_their_socket_closes(connect):
    text = "naïve 日本語 🙂 " * 2000
    with (
        socket_provider() as provider,
        connect.gateway(*PAUSE, "--max-model-calls", "1", env={"OPENAI_BASE_URL": provider.url}) as run,
        open_socket(url := f"ws{run.openai_url[4:]}/responses") as socket,
    ):
        assert take_turn(socket)["type"] == "response.completed"
        with open_socket(url) as abandoned:
            send_turn(abandoned, input="left")
        socket.send(json.dumps({"type": "response.create", "model": "gpt-4o", "input": text}, ensure_ascii=False))
        send_turn(socket, input="last")
        assert socket.ping().wait(30)
        assert len(provider.messages) == 1
        obey(connect, "resume", run, "--max-model-calls", "9")
        assert [last_event(socket)["type"] for _ in range(2)] == ["response.completed"] * 2
    assert [message["input"] for message in provider.messages] == ["Hi", text, "last"]
    assert (run.record["modelCalls"], run.record["totalTokens"]) == (3, 360)


def test_a_stop_ends_the_agent_and_exits_125_however_long_the_homes_path(connect, tmp_path):
    connect.environment["CONNECT_HOME"] = str(tmp_path / ("long" * 50) / ("path" * 50))
    run = connect.start(*PAUSE, command=WAITS)
    agent = printed_processes(run)
    assert connect("runs", "stop", "last").returncode == 0
    run.process.wait(30)
    assert (run.wait().status, alive(agent)) == (125, [])
    assert (run.record["status"], run.record["errorCode"]) == ("canceled", "local_cancel")
    done = connect("runs", "resume", "last")
    assert (done.returncode, "not live" in done.stderr) == (1, True)


def test_the_runs_own_descendants_cannot_resume_it_or_raise_its_limits(connect, home):
    agent = bare_python(f"""
        import os, subprocess, time
        runs = [{CONNECT!r}, "runs"]
        which = [os.environ["CONNECT_RUN_ID"], "--home", {str(home)!r}]
        resume = [*runs, "resume", *which, "--max-model-calls", "99"]
        print(subprocess.call([*runs, "pause", *which]), subprocess.call(resume))
        done, still_going = os.pipe()
        if os.fork() == 0:
            os.setsid()
            parent = os.getpid()
            if os.fork() == 0:
                while os.getppid() == parent:
                    time.sleep(0.01)
                os.set_inheritable(still_going, True)
                os.execve("/bin/sh", ["sh", "-c", '"$@"; echo $?', "sh", *resume], {{}})
            os._exit(0)
        os.close(still_going)
        os.read(done, 1)
    """)
    run = connect.run("--max-model-calls", "1", command=agent)
    assert (run.stdout.split(), run.stderr.count("from inside itself")) == (["0", "1", "1"], 2)
    assert (events(run), run.record["limits"]["maxModelCalls"]) == ([("pause", None)], 1)
