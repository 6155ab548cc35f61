"""Runs the functions named on the command line, and leaves what each returned or raised in `results.json`."""

import asyncio
import inspect
import json
import sys
from pathlib import Path


async def _attempt(case, model):
    try:
        return await case(model) if inspect.iscoroutinefunction(case) else case(model)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


async def _attempt_all(cases):
    return {name: [await _attempt(cases[name], model) for model in (f"ok-{name}", "banned")] for name in sys.argv[1:]}


def main(cases):
    Path("results.json").write_text(json.dumps(asyncio.run(_attempt_all(cases))))
