import os
import signal

import psutil
import pytest

from tests.support.processes import WAITS, bare_python, printed_processes, wait_until_stopped

CATCHABLE = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGTSTP", "SIGCONT"]
# The wakeup descriptor gets a byte for each delivery, where Python's handlers would merge two.
REPORTS_SIGNALS = f"""
    import os, signal, sys
    if sys.argv[1:]:
        os.setsid()
    heard, tell = os.pipe()
    os.set_blocking(tell, False)
    signal.set_wakeup_fd(tell)
    for name in {[*CATCHABLE, "SIGWINCH"]}:
        signal.signal(signal.Signals[name], lambda *_: None)
    print(os.getpid())
    while True:
        print(signal.Signals(os.read(heard, 1)[0]).name)
"""


def heard_until_now(run):
    """Connect relays in order, so a second copy of a signal would come before this last one."""
    run.process.send_signal(signal.SIGWINCH)
    return [line.strip() for line in iter(run.process.stdout.readline, "SIGWINCH\n")]


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to connect", "to its group"])
@pytest.mark.parametrize("arguments", [[], ["setsid"]], ids=["in the group", "in its own session"])
def test_each_signal_reaches_the_command_exactly_once(connect, send, arguments):
    run = connect.start(command=[*bare_python(REPORTS_SIGNALS), *arguments])
    printed_processes(run)
    for name in CATCHABLE:
        send(run.process.pid, signal.Signals[name])
        assert run.process.stdout.readline() == f"{name}\n"
        assert heard_until_now(run) == []


def test_a_signal_to_the_group_in_the_first_instant_is_not_repeated(connect):
    agent = "trap 'echo SIGUSR1' USR1; trap 'echo SIGWINCH' WINCH; kill -USR1 0; while :; do sleep 0.05; done"
    run = connect.start(command=["sh", "-c", agent])
    assert run.process.stdout.readline() == "SIGUSR1\n"
    assert heard_until_now(run) == []


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to connect", "to its group"])
def test_connect_stops_with_the_command_and_one_sigcont_resumes_both(connect, send):
    run = connect.start(command=bare_python(REPORTS_SIGNALS))
    [agent] = printed_processes(run)
    assert heard_until_now(run) == []
    agent.suspend()
    wait_until_stopped(psutil.Process(run.process.pid))
    send(run.process.pid, signal.SIGCONT)
    assert run.process.stdout.readline() == "SIGCONT\n"
    assert heard_until_now(run) + heard_until_now(run) == []


def test_a_terminated_command_is_recorded_as_failed_and_not_as_lost(connect):
    run = connect.start(command=WAITS)
    printed_processes(run)
    run.process.terminate()
    assert run.process.wait(60) == -signal.SIGTERM
    assert (run.record["status"], run.record["exitCode"]) == ("failed", 143)


def test_signals_that_were_ignored_or_blocked_stay_so(connect):
    def as_under_nohup():
        for number in (signal.SIGHUP, signal.SIGINT):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGUSR1])

    agent = "import signal, sys; print(*map(int, signal.pthread_sigmask(signal.SIG_BLOCK, []))); sys.stdin.read()"
    run = connect.start(command=bare_python(agent), preexec_fn=as_under_nohup)
    assert run.process.stdout.readline() == f"{signal.SIGUSR1:d}\n"
    os.killpg(run.process.pid, signal.SIGHUP)
    os.kill(run.process.pid, signal.SIGINT)
    assert run.wait().status == 0


def test_the_exit_status_survives_a_parent_that_ignores_sigchld(connect):
    run = connect.run(command=["sh", "-c", "exit 7"], preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert run.status == 7


def test_a_run_whose_whole_group_is_stopped_still_ends_at_its_deadline(connect):
    run = connect.start("--max-runtime", "1s", command=["sh", "-c", "kill -STOP 0; cat"])
    assert run.process.wait(30) == 124
    assert run.record["errorCode"] == "max_runtime"
