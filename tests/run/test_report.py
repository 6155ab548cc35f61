import json
import os

import pytest

from tests.support.shell import run_line


def test_the_summary_goes_to_stderr_under_the_commands_name(connect):
    run = connect.run("--max-runtime", "1h", command=["/bin/echo", "a secret prompt"])
    assert (run.stdout, run.record["agent"]) == ("a secret prompt\n", "echo")
    assert f"echo (run {run.record['id']}) succeeded" in run.stderr
    assert "went around" not in run.stderr
    assert "secret" not in run.stderr + json.dumps(run.record)


def test_quiet_drops_the_summary_but_not_the_commands_stderr(connect):
    run = connect.run("--quiet", "--max-model-calls", "1", command=["sh", "-c", "echo mine >&2"])
    assert (run.stderr, run.record["status"]) == ("mine\n", "succeeded")


@pytest.mark.parametrize("flags", [["--max-total-tokens", "5"], ["--allow-model", "gpt-*"]], ids=" ".join)
def test_model_limits_that_saw_no_call_are_pointed_out(connect, flags):
    run = connect.run(*flags, command=["true"])
    assert run.status == 0
    assert "No model call came through the gateway" in run.stderr


def test_outputs_are_reported_without_being_read(connect):
    for name in ("stale", "rewritten", "removed"):
        (connect.folder / name).write_text("old")
    # Opening this one would never return.
    os.mkfifo(connect.folder / "pipe")
    expected = {
        "new": (True, True, True),
        "empty": (True, False, True),
        "stale": (True, True, False),
        "rewritten": (True, True, True),
        "removed": (False, False, True),
        "missing": (False, False, False),
        "pipe": (True, False, False),
    }
    agent = "echo x > new; : > empty; printf new > rewritten; rm removed"
    os.utime(connect.folder / "rewritten", (0, 0))
    run = connect.run(*(f"--output={name}" for name in expected), command=["sh", "-c", agent])
    assert run.status == 0
    assert {o["path"]: (o["exists"], o["nonEmpty"], o["changed"]) for o in run.record["outputs"]} == expected
    assert "Output stale is not empty, and did not change" in run.stderr
    assert "Output missing does not exist" in run.stderr


def test_a_summary_on_stdout_follows_the_commands_output_in_a_redirected_file(connect):
    run_line(connect, "connect run -q --summary /dev/stdout -- echo first > log")
    first, _, rest = (connect.folder / "log").read_text().partition("\n")
    assert (first, json.loads(rest)["status"]) == ("first", "succeeded")


def test_a_summary_can_go_to_an_inherited_descriptor(connect):
    done = run_line(connect, "connect run -q --summary /dev/fd/5 -- true 5>&1")
    assert json.loads(done.stdout)["status"] == "succeeded"


def test_a_summary_that_cannot_be_written_is_reported_and_the_status_is_kept(connect):
    (connect.folder / "out").mkdir()
    done = connect("run", "-q", "--summary", "out/summary.json", "--", "rmdir", "out")
    assert done.returncode == 0
    assert "Cannot write the summary to out/summary.json" in done.stderr
