"""Reads JSON that a person wrote, strictly: a repeated key could silently switch a limit off."""

import json
import os
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from connect.core.errors import PolicyError

MAX_FILE_BYTES = 4 * 1024 * 1024
MAX_NESTING = 32


class _Pairs(list[tuple[str, Any]]):
    """An object as it was written, repeats included."""


def read_json(path: str) -> Any:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise PolicyError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise PolicyError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")
    if not content.strip():
        raise PolicyError(f"{path} is empty. It should hold a JSON object, at least {{}}.")
    try:
        # Given bytes, json reads UTF-8 and UTF-16, with or without a byte order mark.
        return _unique(json.loads(content, object_pairs_hook=_Pairs, parse_float=Decimal), ())
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise PolicyError(f"{path} is not valid JSON at {place}: {error.msg}.{_hint(error)}") from None
    except UnicodeDecodeError:
        raise PolicyError(f"{path} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    except RecursionError:
        raise PolicyError(f"{path} is nested deeper than the limit of {MAX_NESTING} levels.") from None
    except _Repeated as error:
        raise PolicyError(f"{path}: {error} is given twice. Keep one.") from None
    except (ValueError, ArithmeticError):
        raise PolicyError(f"{path} holds a number that is too long to read.") from None


def key_path(steps: Sequence[str | int]) -> str:
    """As in `prices["gpt-4.1"].inputPerMTok`."""
    parts = (f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{json.dumps(step)}]" for step in steps)
    return "".join(parts).removeprefix(".")


class _Repeated(Exception):
    pass


def _unique(value: Any, steps: tuple[str | int, ...]) -> Any:
    if len(steps) > MAX_NESTING:
        raise RecursionError
    if isinstance(value, _Pairs):
        members: dict[str, Any] = {}
        for written, member in value:
            key = written.strip()
            if key in members:
                raise _Repeated(key_path((*steps, key)))
            members[key] = _unique(member, (*steps, key))
        return members
    if isinstance(value, list):
        return [_unique(item, (*steps, index)) for index, item in enumerate(value)]
    return value


def _hint(error: json.JSONDecodeError) -> str:
    found = error.doc[error.pos : error.pos + 1]
    if found in ("/", "#"):
        return " JSON has no comments."
    if found == "`":
        return " Remove the Markdown fence around it."
    if found in ("'", "\u201c", "\u201d", "\u2018", "\u2019"):
        return ' Use straight double quotes (").'
    if found in ("}", "]") and error.doc[: error.pos].rstrip().endswith(","):
        return " Remove the comma before it."
    if found and not found.isascii():
        return f" The character there is U+{ord(found):04X}."
    return ""
