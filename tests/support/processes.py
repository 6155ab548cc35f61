"""Agents for tests of processes, and ways to watch them."""

import sys
from contextlib import suppress
from textwrap import dedent

import psutil

from tests.support.waiting import wait_until

WAITS = ["sh", "-c", "echo $$; exec cat"]
"""Prints its id, then lives until its stdin closes."""


def bare_python(script):
    return [sys.executable, "-I", "-S", "-u", "-c", dedent(script)]


def state(process):
    with suppress(psutil.NoSuchProcess):
        if process.is_running():
            return process.status()
    return psutil.STATUS_ZOMBIE


def alive(processes):
    return [process for process in processes if state(process) != psutil.STATUS_ZOMBIE]


def wait_until_stopped(process):
    wait_until(lambda: state(process) == psutil.STATUS_STOPPED)


def printed_processes(run):
    """The processes whose ids are on the agent's next line."""
    line = run.process.stdout.readline()
    assert line, run.process.stderr.read()
    return [psutil.Process(int(pid)) for pid in line.split()]
