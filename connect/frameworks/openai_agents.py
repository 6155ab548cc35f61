"""A runtime's tools for the OpenAI Agents SDK."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from connect.frameworks.extras import needs_extra
from connect.tools import Runtime, Tool
from connect.tools.calls import block_text

with needs_extra("openai-agents"):
    from agents import FunctionTool, ToolOutputImage, ToolOutputText
    from agents import Tool as AgentTool

__all__ = ["as_tools"]


def as_tools(runtime: Runtime, *, context: Any = None) -> list[AgentTool]:
    """For `Agent(tools=...)`."""

    def adapt(tool: Tool) -> FunctionTool:
        async def invoke(_: object, arguments: str) -> object:
            result = await runtime.invoke(tool.name, arguments, context=context)
            if result.is_error:
                # OpenAI's formats have no flag for it.
                return f"Error: {result.text}"
            has_image = any(block["type"] == "image" for block in result.content)
            return [_output(block) for block in result.content] if has_image else result.text

        return FunctionTool(
            name=tool.name,
            description=tool.description,
            params_json_schema={"properties": {}, **deepcopy(dict(tool.input_schema))},
            on_invoke_tool=invoke,
            # A strict schema can have no optional parameters.
            strict_json_schema=False,
        )

    return [adapt(tool) for tool in runtime.tools(context)]


def _output(block: Mapping[str, Any]) -> ToolOutputImage | ToolOutputText:
    if block["type"] == "image":
        return ToolOutputImage(image_url=f"data:{block['mimeType']};base64,{block['data']}")
    return ToolOutputText(text=block_text(block))
