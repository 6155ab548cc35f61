"""The command under bash: one line of it, or interactively on a real terminal."""

import shlex
import subprocess
import termios

import pexpect

from tests.support.command import CONNECT

PROMPT = "<prompt>"


class Shell(pexpect.spawn):
    def __init__(self, connect):
        self._folder = connect.folder
        environment = {**connect.environment, "PS1": PROMPT, "TERM": "dumb", "HISTFILE": "/dev/null"}
        arguments = ["--norc", "--noprofile", "--noediting", "-i"]
        super().__init__("bash", arguments, cwd=connect.folder, env=environment, encoding="utf-8", timeout=30)
        self.delaybeforesend = None
        self.expect_exact(PROMPT)

    def command_line(self, *flags, command):
        """The command is kept in a file, so that the terminal's echo cannot be taken for its output."""
        (self._folder / "agent.sh").write_text(f"exec {shlex.join(command)}\n")
        return shlex.join([CONNECT, "run", *flags, "--", "sh", "agent.sh"])

    def start(self, *flags, command):
        self.sendline(self.command_line(*flags, command=command))

    def number_after(self, word):
        self.expect(rf"{word} (\d+)\r\n")
        return int(self.match[1])

    def last_status(self):
        """Waits for the prompt, and gives the last command's exit status."""
        self.expect_exact(PROMPT)
        self.sendline("echo status $?")
        status = self.number_after("status")
        self.expect_exact(PROMPT)
        return status

    def modes(self):
        return termios.tcgetattr(self.child_fd)


def run_line(connect, line):
    """Runs a line of bash, in which `connect` is the installed command."""
    script = f'connect() {{ {shlex.quote(CONNECT)} "$@"; }}; {line}'
    options = {"cwd": connect.folder, "env": connect.environment, "stdin": subprocess.DEVNULL}
    return subprocess.run(["bash", "-c", script], capture_output=True, timeout=60, **options)
