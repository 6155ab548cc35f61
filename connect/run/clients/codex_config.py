"""Codex's configuration, layered as it layers it. A project's own file cannot choose a provider, so is not read."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from connect.run.clients.outcome import Unmeterable

Config = dict[str, Any]

SYSTEM_FILE = "/etc/codex/config.toml"
MANAGED_FILES = ("/etc/codex/managed_config.toml", "/etc/codex/requirements.toml")

_TOKEN = re.compile(r'''"""(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#[^\n]*|.''', re.DOTALL)
_DOTENV_LINE = re.compile(r"""^\s*(?:export\s+)?(\w+)\s*=\s*["']?([^"'\s]*)""", re.MULTILINE)


def codex_home(environment: Mapping[str, str], folder: str) -> str:
    usual = os.path.join(environment.get("HOME") or os.path.expanduser("~"), ".codex")
    return os.path.join(folder, environment.get("CODEX_HOME") or usual)


def read_config(path: str) -> Config:
    try:
        return _parse(_read(path))
    except tomllib.TOMLDecodeError as error:
        raise Unmeterable(f"{path} cannot be read as TOML: {error}. Correct it") from None


def read_dotenv(home: str) -> dict[str, str]:
    """Codex lays these over its environment, except for those that are its own."""
    pairs = _DOTENV_LINE.findall(_read(os.path.join(home, ".env")))
    return {name: value for name, value in pairs if not name.upper().startswith("CODEX_")}


def from_flags(settings: Iterable[str]) -> Config:
    """Each `-c key=value` replaces what an earlier one put at that key."""
    config: Config = {}
    for setting in settings:
        key, _, text = (part.strip() for part in setting.partition("="))
        value: Any = text.strip("\"'")
        with suppress(tomllib.TOMLDecodeError):
            value = _parse(f"value = {text}")["value"]
        *parents, last = key.split(".")
        place = config
        for parent in parents:
            place[parent] = table(place, parent)
            place = place[parent]
        place[last] = value
    return config


def layered(*layers: Config) -> Config:
    merged: Config = {}
    for layer in layers:
        for key, value in layer.items():
            merged[key] = layered(table(merged, key), value) if isinstance(value, dict) else value
    return merged


def table(config: Config, key: str) -> Config:
    return value if isinstance(value := config.get(key), dict) else {}


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _parse(text: str) -> Config:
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
