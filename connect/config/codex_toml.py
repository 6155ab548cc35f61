"""Reads TOML as Codex does."""

import re
import tomllib
from typing import Any

_TOKEN = re.compile(r'''"""(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#[^\n]*|.''', re.DOTALL)


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return tomllib.loads(_with_one_line_tables(text))


def _with_one_line_tables(text: str) -> str:
    """Codex reads TOML 1.1, where an inline table can span lines and end in a comma. `tomllib` reads 1.0."""
    kept: list[str] = []
    depth = 0
    for token in _TOKEN.findall(text):
        if token.startswith("#") or (depth and token.isspace()):
            continue
        if token == "}" and kept[-1:] == [","]:
            kept.pop()
        depth += (token == "{") - (token == "}")
        kept.append(token)
    return "".join(kept)
