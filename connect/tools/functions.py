"""Makes a tool of a plain function."""

import inspect
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, overload

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticSerializationError, to_json

from connect.core.tools import Grade
from connect.tools.calls import Call, Result, Tool
from connect.tools.threads import as_async

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
"""What every provider accepts."""
_MAX_PROBLEMS_SHOWN = 10


@overload
def tool(
    function: Callable[..., Any],
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    grade: Grade = "destructive",
    idempotent: bool = False,
) -> Tool: ...
@overload
def tool(
    *, name: str | None = None, description: str | None = None, grade: Grade = "destructive", idempotent: bool = False
) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    grade: Grade = "destructive",
    idempotent: bool = False,
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """The schema comes from the type hints, and the description from the docstring.

    A parameter of the type `Call` is given the call, and is not shown to the model.
    """
    if function is None:
        return partial(tool, name=name, description=description, grade=grade, idempotent=idempotent)
    original = function.func if isinstance(function, partial) else function
    name = name or getattr(original, "__name__", "")
    if not name or not _NAME.fullmatch(name):
        raise ValueError(f"{name!r} cannot name a tool. Give tool() a name of up to 64 letters, digits, _ and -.")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{name} cannot be a tool, as it is a generator. Return the whole result.")
    wrapped = _Function(name, function)
    return Tool(
        name=name,
        description=(inspect.getdoc(original) or "") if description is None else description,
        input_schema=wrapped.schema(),
        run=wrapped.run,
        check=wrapped.check,
        grade=grade,
        idempotent=idempotent,
    )


class _Untitled(GenerateJsonSchema):
    """A title only repeats the name, and costs tokens in every request."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class _Function:
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self._name = name
        self._function = as_async(function)
        self._given_the_call: list[str] = []
        self._parameters: dict[str, str] = {}
        # What a partial has bound is the programmer's choice, which the model may not change.
        bound = function.keywords if isinstance(function, partial) else {}
        fields: dict[str, Any] = {}
        for key, parameter in inspect.signature(function, eval_str=True).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"{name} cannot be a tool, as its parameter {key} is {parameter.kind.description}.")
            if parameter.annotation is Call:
                self._given_the_call.append(key)
            elif key not in bound:
                hint = Any if parameter.annotation is parameter.empty else parameter.annotation
                default = ... if parameter.default is parameter.empty else parameter.default
                # Under an alias, since a model cannot have fields such as `json`, `model_config` or `_id`.
                self._parameters[f"field_{key}"] = key
                fields[f"field_{key}"] = (Annotated[hint, Field(alias=key)], default)
        self._model: type[BaseModel] = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)

    def schema(self) -> dict[str, Any]:
        schema = self._model.model_json_schema(schema_generator=_Untitled)
        schema.pop("title", None)
        return schema

    def check(self, arguments: Mapping[str, Any]) -> Result | None:
        parsed = self._parse(arguments)
        return parsed if isinstance(parsed, Result) else None

    async def run(self, call: Call) -> Result:
        parsed = self._parse(call.arguments)
        if isinstance(parsed, Result):
            return parsed
        value = await self._function(**parsed, **dict.fromkeys(self._given_the_call, call))
        if isinstance(value, Result):
            return value
        return Result.of(value if isinstance(value, str) else to_json(value, fallback=str).decode())

    def _parse(self, arguments: Mapping[str, Any]) -> dict[str, Any] | Result:
        try:
            # By way of JSON, whose rules the schema describes. It also gives each attempt a copy of its own.
            parsed = self._model.model_validate_json(to_json(dict(arguments)))
        except PydanticSerializationError as error:
            problems = [str(error)]
        except ValidationError as error:
            problems = [
                f"{'.'.join(map(str, problem['loc']))[:200] or 'arguments'}: {problem['msg']}"
                for problem in error.errors()[:_MAX_PROBLEMS_SHOWN]
            ]
        else:
            return {key: getattr(parsed, field) for field, key in self._parameters.items()}
        takes = ", ".join(self._parameters.values()) or "no arguments"
        lines = [f"The arguments for {self._name} are not valid. It takes: {takes}.", *problems]
        return Result.error("\n- ".join(lines), "invalid_arguments")
