"""Recorded provider traffic. It is kept beside the project, and tests that need it skip without it."""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[3] / "shared" / "recorded"
KINDS = ("openai", "anthropic", "gemini")


def cases(name, kinds=KINDS):
    path = FOLDER / f"{name}.jsonl"
    if not path.exists():
        pytest.skip(f"{path} is absent")
    every = map(json.loads, path.read_bytes().splitlines())
    return [{**case, "body": case["body"].encode()} for case in every if case["kind"] in kinds]
