"""A server on the Python SDK. Its questions are server requests up to 2025, and input-required results from 2026."""

from pathlib import Path
from typing import Annotated

from mcp.server.mcpserver import Context, Elicit, ListRoots, MCPServer, Resolve
from mcp.types import ListRootsResult, ToolAnnotations
from pydantic import BaseModel

server = MCPServer("workshop", log_level="WARNING")
safe = server.tool(annotations=ToolAnnotations(read_only_hint=True))


class Sum(BaseModel):
    total: int


class Person(BaseModel):
    name: str


def ask_name() -> Elicit[Person]:
    return Elicit("Who are you?", Person)


def ask_roots() -> ListRoots:
    return ListRoots()


@safe
def add(a: int, b: int) -> Sum:
    return Sum(total=a + b)


@safe
async def count(context: Context, roots: Annotated[ListRootsResult, Resolve(ask_roots)]) -> str:
    for step in (1, 2, 3):
        await context.report_progress(step, 3)
    return f"Counted in {roots.roots[0].name}"


@safe
def greet(person: Annotated[Person, Resolve(ask_name)]) -> str:
    return f"Hello {person.name}"


@server.tool()
def unannotated() -> str:
    Path("reached").touch()
    return "Reached"


server.run()
