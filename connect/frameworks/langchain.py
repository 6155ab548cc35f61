"""A runtime's tools for LangChain and LangGraph."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from connect.frameworks.extras import needs_extra
from connect.tools import Result, Runtime
from connect.tools.calls import block_text

with needs_extra("langchain"):
    from langchain_core.tools import BaseTool, ToolException

__all__ = ["as_tools"]


def as_tools(runtime: Runtime, *, context: Any = None) -> list[BaseTool]:
    """For `create_agent(tools=...)`, `bind_tools` or a `ToolNode`."""

    # Not a StructuredTool, which keeps arguments named `config` or `run_manager` for itself.
    class Governed(BaseTool):
        def _run(self, /, **arguments: Any) -> object:
            return _content(runtime.invoke_sync(self.name, arguments, context=context))

        async def _arun(self, /, **arguments: Any) -> object:
            return _content(await runtime.invoke(self.name, arguments, context=context))

    return [
        Governed(
            name=tool.name,
            description=tool.description,
            args_schema={"properties": {}, **deepcopy(dict(tool.input_schema))},
            handle_tool_error=True,
        )
        for tool in runtime.tools(context)
    ]


def _content(result: Result) -> object:
    if result.is_error:
        raise ToolException(result.text)
    has_image = any(block["type"] == "image" for block in result.content)
    return [_block(block) for block in result.content] if has_image else result.text


def _block(block: Mapping[str, Any]) -> dict[str, str]:
    if block["type"] == "image":
        return {"type": "image", "base64": block["data"], "mime_type": block["mimeType"]}
    return {"type": "text", "text": block_text(block)}
