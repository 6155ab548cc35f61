"""Copied into a run as `sitecustomize`, to start the Claude Agent SDK's Claude Code through the shim.

Any Python 3 in the run loads it, so it keeps to old syntax, and it changes nothing until the SDK is imported.
"""

import os
import sys


class _Watcher:
    def __init__(self, shim: "list[str]") -> None:
        self._shim = shim
        self._done = False

    def find_spec(self, name: str, *_: object) -> None:
        if name == "claude_agent_sdk" and not self._done:
            self._done = True
            _redirect(self._shim)


def _redirect(shim: "list[str]") -> None:
    try:
        anyio = __import__("anyio")
    except ImportError:
        return
    open_process = anyio.open_process

    async def through_shim(command: object, *arguments: object, **options: object) -> object:
        if isinstance(command, list) and command and os.path.basename(str(command[0])) in ("claude", "claude.exe"):
            command = shim + command
        return await open_process(command, *arguments, **options)

    vars(anyio)["open_process"] = through_shim


def install(shim: "list[str]") -> None:
    sys.meta_path.insert(0, _Watcher(shim))
    # Step aside for the `sitecustomize` that this one hides.
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)
