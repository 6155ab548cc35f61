"""The examples of docs/tools.md, each of which names its file on its first line."""

import re
from pathlib import Path

MANUAL = (Path(__file__).parents[2] / "docs/tools.md").read_text()
EXAMPLES = {name: text for text, name in re.findall(r"```\w+\n((?:#|//) (\S+)\n.*?)```", MANUAL, re.DOTALL)}


def write_examples(folder):
    for name, text in EXAMPLES.items():
        (folder / name).write_text(text)
