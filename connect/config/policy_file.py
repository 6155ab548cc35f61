"""Reads a policy file, or says exactly what is wrong with it."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import ErrorDetails, SchemaValidator, ValidationError

from connect.config.json_file import key_path, read_json
from connect.config.schema import POLICY_SCHEMA, json_schema
from connect.core.errors import PolicyError
from connect.core.policy import Policy

_MAX_PROBLEMS_SHOWN = 10
_EXPECTED = {
    "dict_type": "must be an object in { }",
    "list_type": "must be a list in [ ]",
    "string_type": "must be text in quotes",
}


def load_policy(path: str) -> Policy:
    return parse_policy(read_json(path), path)


def parse_policy(document: object, path: str = "the policy") -> Policy:
    try:
        policy: Policy = SchemaValidator(POLICY_SCHEMA).validate_python(document)
    except ValidationError as error:
        problems = [_explain(problem) for problem in error.errors()[:_MAX_PROBLEMS_SHOWN]]
        raise PolicyError("\n".join(f"{path}: {problem}" for problem in problems)) from None
    return policy


def _explain(problem: ErrorDetails) -> str:
    location = [step for step in problem["loc"] if step != "[key]"]
    where = key_path(location) or "the policy"
    match problem["type"]:
        case "extra_forbidden":
            return f"{where} is not a known key. {_suggestion(str(location[-1]), location[:-1])}"
        case "missing":
            return f"{where} is missing."
        case "value_error":
            return f"{where} {problem['ctx']['error']}."
        case kind:
            return f"{where} {_EXPECTED.get(kind, problem['msg'])}, not {_shown(problem['input'])}."


def _suggestion(key: str, parents: Sequence[str | int]) -> str:
    from difflib import get_close_matches

    section = json_schema()
    for step in parents:
        by_pattern = section.get("patternProperties", {})
        section = section.get("items") or next(iter(by_pattern.values()), None) or section["properties"][step]
    names = {name.lower(): name for name in section["properties"] if name != "$schema"}
    if nearest := get_close_matches(key.lower()[:100], names, n=1):
        return f"Did you mean {names[nearest[0]]}?"
    return f"The keys here are {', '.join(names.values())}."


def _shown(value: Any) -> str:
    match value:
        case None | True | False:
            return "null" if value is None else str(value).lower()
        case dict():
            return "an object"
        case list():
            return "a list"
        case str():
            return f'the text "{value[:40]}"'
    return str(value)[:40]
