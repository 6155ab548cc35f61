"""Tells whether a command is Claude Code or Codex, and which of its words are the client's own."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from connect.process.command import Command
from connect.run.clients.gateways import Gateways

CLIENTS = ("claude", "codex")

_NAMES = {
    "claude": "claude",
    "claude.exe": "claude",
    "@anthropic-ai/claude-code": "claude",
    "codex": "codex",
    "codex.js": "codex",
    "@openai/codex": "codex",
}
_RUNNERS = (
    ("npx",),
    ("bunx",),
    ("pnpx",),
    ("node",),
    ("npm", "exec"),
    ("npm", "x"),
    ("pnpm", "dlx"),
    ("pnpm", "exec"),
    ("yarn", "dlx"),
    ("yarn", "exec"),
    ("bun", "x"),
)
_RUNNER_VALUE_OPTIONS = ("-p", "--package", "--prefix", "--registry", "--cache", "--loglevel", "--userconfig")
_WRAPPERS = ("timeout", "gtimeout", "nice", "ionice", "nohup", "stdbuf", "time", "taskset", "caffeinate")
_MAX_LINKS = 40


class Invocation(NamedTuple):
    client: str
    launcher: Sequence[str]
    """The words that start the client."""
    arguments: Sequence[str]
    environment: Mapping[str, str]
    folder: str = "."
    """Where it is to run."""

    def program(self, gateways: Gateways) -> str | None:
        """The file that the first word stands for, were there no shims."""
        path = gateways.path_without_shims(self.environment.get("PATH", os.defpath))
        return shutil.which(self.launcher[0], path=path)

    def command(self, arguments: Sequence[str], variables: Mapping[str, str], gateways: Gateways) -> Command:
        first, *others = self.launcher
        change_folder = [] if self.folder == "." else ["/usr/bin/env", "-C", self.folder]
        words = [*change_folder, self.program(gateways) or first, *others, *arguments]
        return Command(words, {**self.environment, **variables})


def recognise(command: Command) -> Invocation | None:
    words, environment, folder = list(command.arguments), dict(command.environment), "."
    while words and os.path.basename(words[0]) == "env":
        words, folder = _apply_env(words[1:], environment, folder)
    if not words:
        return None
    if client := _client_at(words[0], environment):
        return Invocation(client, words[:1], words[1:], environment, folder)
    if os.path.basename(words[0]) in _WRAPPERS:
        return _behind_wrapper(words, environment, folder)
    program = (os.path.basename(words[0]), *words[1:2])
    runner = next((runner for runner in _RUNNERS if program[: len(runner)] == runner), None)
    if runner is None or (place := next(iter(_operands(words, len(runner))), None)) is None:
        return None
    target = words[place]
    client = _client_at(target, environment) if runner == ("node",) else _NAMES.get(re.sub("(?<=.)@.*", "", target))
    if client is None:
        return None
    if runner[0] == "npm" and "--" not in words[:place]:
        return Invocation(client, *_split_for_npm(words), environment, folder)
    return Invocation(client, words[: place + 1], words[place + 1 :], environment, folder)


def _behind_wrapper(words: list[str], environment: dict[str, str], folder: str) -> Invocation | None:
    """The wrapped command is its first word that names a program."""
    for place, word in enumerate(words[1:], 1):
        if word in _NAMES or shutil.which(word, path=environment.get("PATH")):
            found = recognise(Command(words[place:], environment))
            # One that PATH finds has a shim.
            if found is None or found.launcher[0] in CLIENTS:
                return None
            return found._replace(
                launcher=[*words[:place], *found.launcher], folder=os.path.normpath(os.path.join(folder, found.folder))
            )
    return None


def _client_at(program: str, environment: Mapping[str, str]) -> str | None:
    """By its name, or that of any link on the way to its file."""
    path = shutil.which(program, path=environment.get("PATH")) or program
    for _ in range(_MAX_LINKS):
        folder, name = os.path.split(path)
        if name in _NAMES:
            return _NAMES[name]
        if folder.endswith("/claude/versions"):
            return "claude"
        if name.startswith(("codex-x86_64-", "codex-aarch64-")):
            return "codex"
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def _apply_env(words: list[str], environment: dict[str, str], folder: str) -> tuple[list[str], str]:
    """Does what `env` would to the environment, and returns its command: none after an option that is not known."""
    while words:
        word = words.pop(0)
        if word.startswith(("--unset=", "--chdir=")):
            words[:0] = word.split("=", 1)
        elif word.startswith(("-u", "-C")) and word[2:]:
            words[:0] = word[:2], word[2:]
        elif word in ("-", "-i", "--ignore-environment"):
            environment.clear()
        elif word in ("-u", "--unset") and words:
            environment.pop(words.pop(0), None)
        elif word in ("-C", "--chdir") and words:
            folder = os.path.join(folder, words.pop(0))
        elif word.startswith("-"):
            if word != "--":
                break
        elif "=" in word:
            name, _, environment[name] = word.partition("=")
        else:
            return [word, *words], folder
    return [], folder


def _operands(words: Sequence[str], start: int) -> list[int]:
    """The places of the words that are neither a runner's options nor their values."""
    places = range(start, len(words))
    return [at for at in places if not words[at].startswith("-") and words[at - 1] not in _RUNNER_VALUE_OPTIONS]


def _split_for_npm(words: list[str]) -> tuple[list[str], list[str]]:
    """`npm exec` keeps every option before `--` for itself, so ours need one."""
    end = words.index("--") if "--" in words else len(words)
    operands = _operands(words[:end], 2)
    target, *arguments = (words[at] for at in operands)
    own = [word for at, word in enumerate(words[:end]) if at not in operands]
    return [*own, "--", target], [*arguments, *words[end + 1 :]]
