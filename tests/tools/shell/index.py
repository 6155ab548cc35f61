"""Rewrites the index of the tables: `python -m tests.tools.shell.index`."""

import textwrap
from importlib import import_module
from pathlib import Path

from connect.tools.shell import tables

FOLDER = Path(tables.__file__).parent


def source() -> str:
    lines = [
        '"""Which table holds each program. Written by `python -m tests.tools.shell.index`."""',
        "",
        "FAMILIES = {",
    ]
    for path in sorted(FOLDER.glob("[a-z]*.py")):
        if hasattr(import_module(f"{tables.__name__}.{path.stem}"), "PROGRAMS"):
            names = textwrap.wrap(" ".join(sorted(tables.load(path.stem))), 110, break_on_hyphens=False)
            lines += [f'    "{path.stem}": """', *(f"        {line}" for line in names), '    """,']
    return "\n".join([*lines, "}", ""])


if __name__ == "__main__":
    (FOLDER / "index.py").write_text(source())
