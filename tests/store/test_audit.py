import json
import os
import subprocess
from datetime import datetime
from pathlib import Path

import pytest

from connect.core.errors import StoreError
from connect.store import audit
from connect.store.audit import KEPT_LOGS, AuditLog
from connect.store.audit_reader import read_audit
from tests.support.command import python

WRITER = """
    import sys
    from connect.store import audit
    audit.MAX_LOG_BYTES, audit.KEPT_LOGS = 4_000, 60
    log = audit.AuditLog(sys.argv[1])
    print(flush=True)
    sys.stdin.read()
    for number in range(500):
        log.write({"writer": sys.argv[2], "n": number})
"""


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "logs" / "audit.jsonl")


def numbers(path, last=None):
    return [entry["n"] for entry in read_audit(path, last=last, follow=False)]


def test_an_entry_is_one_line_with_its_time(path):
    AuditLog(path).write({"text": "a\nb\u2028\ud800"})
    (line,) = Path(path).read_text().splitlines()
    assert datetime.fromisoformat(json.loads(line)["at"]).tzinfo


def test_rotation_keeps_the_newest_entries_in_private_files(path, monkeypatch):
    monkeypatch.setattr(audit, "MAX_LOG_BYTES", 1)
    log = AuditLog(path)
    for number in range(20):
        log.write({"n": number})
    assert numbers(path) == list(range(19 - KEPT_LOGS, 20))
    assert numbers(path, last=3) == [17, 18, 19]
    assert {file.stat().st_mode & 0o777 for file in Path(path).parent.iterdir()} == {0o600}


def test_several_writers_lose_nothing_across_rotations(path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([*python(WRITER), path, name], **pipes) for name in "abcd"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    for writer in writers:
        with writer:
            assert writer.wait(60) == 0
    files = list(Path(path).parent.iterdir())
    entries = [json.loads(line) for file in files for line in file.read_bytes().split()]
    assert sorted((entry["writer"], entry["n"]) for entry in entries) == [(w, n) for w in "abcd" for n in range(500)]
    assert all(file.stat().st_size >= 4_000 for file in files if str(file) != path)


def test_a_log_that_another_writer_has_just_rotated_is_not_rotated_again(path, monkeypatch):
    monkeypatch.setattr(audit, "MAX_LOG_BYTES", 100)
    other, stat = AuditLog(path), os.stat
    other.write({"n": 0, "padding": "x" * 100})

    def overtaken(name):
        status = stat(name)
        monkeypatch.setattr(os, "stat", stat)
        other.write({"n": 1})
        return status

    monkeypatch.setattr(os, "stat", overtaken)
    AuditLog(path).write({"n": 2})
    assert (numbers(path), len(os.listdir(Path(path).parent))) == ([0, 1, 2], 2)


def test_damaged_lines_spoil_no_others(path):
    AuditLog(path).write({"n": 0})
    with open(path, "ab") as file:
        file.write(b'[]\n\xff\n{"n":')
    assert numbers(path) == [0]
    AuditLog(path).write({"n": 1})
    assert numbers(path) == [0, 1]


def test_a_log_that_cannot_be_used_is_named_in_the_error(tmp_path):
    with pytest.raises(StoreError, match=tmp_path.name):
        AuditLog(str(tmp_path)).write({})
    with pytest.raises(StoreError, match=tmp_path.name):
        numbers(str(tmp_path))
