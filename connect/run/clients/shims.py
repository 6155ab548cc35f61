"""Catches a client that the command starts itself, so that it is steered with its own arguments and folder."""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping

from connect.config.claude_files import ClaudeFiles, read_text
from connect.core.errors import PolicyError
from connect.process.command import Command
from connect.run.clients.gateways import GATEWAYS_VARIABLE, Gateways
from connect.run.clients.recognition import CLIENTS

_HERE = os.path.dirname(os.path.abspath(__file__))
_IMPORT_ROOT = os.path.normpath(os.path.join(_HERE, "..", "..", ".."))
_START = "import sys; sys.path.append(sys.argv.pop(1)); from connect.run.clients.shim import main; main(*sys.argv[1:])"
_ROUTING_WORDS = ("_BASE_URL", "CLAUDE_CODE_USE_", "ANTHROPIC_UNIX_SOCKET")


def with_shims(command: Command, gateways: Gateways) -> Command:
    environment = {**command.environment, **gateways.variables}
    try:
        environment |= _path_shims(environment, gateways)
        if _may_need_sdk_hook(command):
            environment |= _sdk_hook(environment, gateways)
    except PolicyError:
        # With nowhere to write, a run that has no limit to protect still starts.
        if gateways.limit_models:
            raise
    return Command(command.arguments, environment)


def _path_shims(environment: Mapping[str, str], gateways: Gateways) -> dict[str, str]:
    """Only for clients that are on PATH, so that a script which looks for one finds what it would have."""
    path, exported = environment.get("PATH"), {}
    for client in CLIENTS:
        if path and shutil.which(client, path=path):
            script = f'#!/bin/sh\nexec {shlex.join(_shim(client, gateways))} {client} "$@"\n'
            shim = gateways.scratch.write(f"bin/{client}", os.fsencode(script), executable=True)
            exported["PATH"] = os.pathsep.join([os.path.dirname(shim), path])
    return exported


def _sdk_hook(environment: Mapping[str, str], gateways: Gateways) -> dict[str, str]:
    """The Python Claude Agent SDK starts a copy of Claude Code that it carries, which no PATH leads to."""
    source = f"{read_text(os.path.join(_HERE, 'sdk_hook.py'))}\n\ninstall({_shim('claude', gateways)!a})\n"
    folder = os.path.dirname(gateways.scratch.write("python/sitecustomize.py", source.encode()))
    return {"PYTHONPATH": os.pathsep.join(filter(None, [folder, environment.get("PYTHONPATH")]))}


def _shim(client: str, gateways: Gateways) -> list[str]:
    """Needs only the standard library, and is deaf to the Python variables of whatever starts it."""
    return [sys.executable, "-I", "-S", "-c", _START, _IMPORT_ROOT, gateways.variables[GATEWAYS_VARIABLE], client]


def _may_need_sdk_hook(command: Command) -> bool:
    """Whether the SDK is in sight, or else whether Claude Code is set up to go around the gateway."""
    environment = command.environment
    if any(os.path.isdir(os.path.join(folder, "claude_agent_sdk")) for folder in _package_folders(command)):
        return True
    if any(name.startswith("CLAUDE_CODE_USE_") for name in environment):
        return True
    try:
        texts = map(read_text, ClaudeFiles(environment, ".").paths())
    except OSError:
        # The working folder has been deleted.
        return False
    return any(word in text for text in texts for word in _ROUTING_WORDS)


def _package_folders(command: Command) -> list[str]:
    environment = command.environment
    programs = (shutil.which(name, path=environment.get("PATH")) for name in (command.arguments[0], "python3"))
    prefixes = [os.path.dirname(os.path.dirname(program)) for program in programs if program]
    folders = environment.get("PYTHONPATH", "").split(os.pathsep)
    for prefix in {*prefixes, environment.get("VIRTUAL_ENV", ".venv"), ".venv"}:
        if os.path.isdir(libraries := os.path.join(prefix, "lib")) and os.access(libraries, os.R_OK):
            versions = (name for name in os.listdir(libraries) if name.startswith("python"))
            folders += (os.path.join(libraries, version, "site-packages") for version in versions)
    return folders
