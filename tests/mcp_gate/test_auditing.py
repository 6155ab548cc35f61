import json
import signal
import subprocess

from tests.support.command import CONNECT
from tests.support.gate import audit_entries, call, is_refusal, text_of


def test_the_server_finds_its_call_already_in_the_log(start):
    entry = json.loads(text_of(start().ask(call(1, arguments={"audit": True}))))
    assert (entry["tool"], entry["decision"]) == ("read", "allow")


def test_the_log_is_private_and_holds_a_digest_in_place_of_arguments(start, home):
    secret = {"key": "hush-hush"}
    gate = start("--deny-tools", "erase", "--name", "files")
    gate.finish(call(1, "read", secret), call(2, "read", secret), call(3), call(4, "erase", secret), b"hush-hush\n")
    entries = audit_entries(home)
    assert [entry["decision"] for entry in entries] == ["allow", "allow", "allow", "deny", "deny"]
    assert entries[0]["digest"] == entries[1]["digest"] != entries[2]["digest"]
    for path in (home, *home.rglob("*")):
        assert not path.stat().st_mode & 0o077
        assert path.is_dir() or b"hush-hush" not in path.read_bytes()


def test_arguments_are_kept_as_they_were_for_a_user_who_opts_in(start, home):
    arguments = {"path": "é", "ratio": 1.5, "all": [1, None]}
    huge = call(2, arguments={"n": 7}).replace(b"7", b"1e999")
    start("--audit-arguments").finish(call(1, arguments=arguments), huge)
    assert [entry["arguments"] for entry in audit_entries(home)] == [arguments, {"n": "1E+999"}]


def test_calls_are_refused_for_free_while_the_log_cannot_be_written(start, home):
    gate = start("--max-tool-calls", "1").ping()
    log = home / "audit.jsonl"
    log.unlink()
    log.mkdir()
    assert is_refusal(gate.ask(call(1)))
    assert is_refusal(gate.ask(call(2)))
    log.rmdir()
    gate.ask(call(3))
    assert (gate.ran, gate.stderr.count("audit log")) == ([3], 1)


def test_no_server_starts_without_a_log(connect):
    done = connect("mcp", "--", "touch", "started", env={"CONNECT_AUDIT_LOG": str(connect.folder)})
    assert (done.returncode != 0, "audit log" in done.stderr) == (True, True)
    assert not (connect.folder / "started").exists()


def test_audit_prints_decisions_with_control_characters_as_text(start, connect, home):
    gate = start("--audit-arguments", "--deny-tools", "erase,x\x1b")
    gate.finish(call(1, "read", {"a": "\x1b[2J\x9b\u202e\n"}), call(2, "erase"), call(3, "x\x1b"))
    lines = connect("audit").stdout.splitlines()
    assert [line.split()[2] for line in lines] == ["allow", "deny", "deny"]
    assert all(line.isprintable() for line in lines)
    assert list(map(json.loads, connect("audit", "--json").stdout.splitlines())) == audit_entries(home)
    assert connect.json("audit", "--json", "--limit", "1") == audit_entries(home)[-1]


def test_audit_says_on_stderr_that_there_is_nothing_yet(connect):
    done = connect("audit")
    assert (done.returncode, done.stdout, "No decisions" in done.stderr) == (0, "", True)


def test_audit_follows_new_decisions_across_a_rotation_until_interrupted(start, connect, home):
    gate = start()
    gate.ask(call(1, "first"))
    command = [CONNECT, "audit", "--follow", "--json"]
    with subprocess.Popen(command, env=connect.environment, stdout=subprocess.PIPE, preexec_fn=_heed_sigint) as reader:
        try:
            assert json.loads(reader.stdout.readline())["tool"] == "first"
            gate.ask(call(2, "second"))
            (home / "audit.jsonl").rename(home / "audit.jsonl.1")
            gate.ask(call(3, "third"))
            assert [json.loads(reader.stdout.readline())["tool"] for _ in range(2)] == ["second", "third"]
            reader.send_signal(signal.SIGINT)
            assert reader.wait(30) == 0
        finally:
            reader.kill()


def _heed_sigint():
    """A shell's background job starts out ignoring it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
