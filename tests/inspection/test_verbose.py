import os
import re
import tty
from contextlib import suppress

from tests.support.calls import PRICED
from tests.support.command import python


def test_each_call_and_refusal_is_a_line_as_it_happens(connect):
    with connect.gateway("-v", "--allow-model", "gpt-*", policy=PRICED) as run:
        run.chat(stream=True)
        line = run.process.stderr.readline()
        assert re.fullmatch(r"connect: Call 1: gpt-4o, 120 tokens \(100 in, 20 out\), \$0\.12, \S+s\.\n", line)
        run.chat("other\x1b[2J\n")
        assert run.process.stderr.readline().startswith(r"connect: Refused other\x1b[2J\n (")


def test_a_line_returns_to_the_first_column_of_a_raw_terminal(connect):
    screen, terminal = os.openpty()
    tty.setraw(terminal)
    with open(screen, "rb") as shown, open(terminal), connect.gateway("-v", stderr=terminal) as run:
        run.chat()
        assert shown.readline().endswith(b".\r\n")


def test_a_full_pipe_holds_up_neither_calls_nor_a_quiet_end(connect):
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writing, b"x" * 4096)
    os.set_blocking(writing, True)
    with open(reading), open(writing, "w"), connect.gateway("-v", "-q", stderr=writing) as run:
        assert [run.chat().status_code for _ in range(3)] == [200] * 3
    assert run.status == 0


def test_lines_that_found_no_room_are_counted(connect):
    with connect.gateway("-v", "-q", "--allow-model", "gpt-*") as run:
        for _ in range(1000):
            run.chat("m" * 200)
    left_out = sum(int(number) for number in re.findall(r"Left out (\d+) line", run.stderr))
    assert left_out
    assert left_out + run.stderr.count("connect: Refused") == 1000


def test_a_plain_run_imports_none_of_the_debugging(connect):
    run = connect.run(command=python("pass"), env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "connect.run.supervisor" in run.stderr
    assert not re.search(r"\.inspection|tornado|contentviews", run.stderr)
