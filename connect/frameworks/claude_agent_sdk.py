"""A runtime's tools for the Claude Agent SDK."""

from typing import Any

from connect.frameworks.extras import needs_extra
from connect.tools import Runtime

with needs_extra("claude-agent-sdk"):
    from claude_agent_sdk import McpSdkServerConfig

from connect.frameworks import mcp

__all__ = ["as_server"]


def as_server(runtime: Runtime, *, name: str = "connect", context: Any = None) -> McpSdkServerConfig:
    """An in-process server, for `ClaudeAgentOptions(mcp_servers=...)`."""
    # Not `create_sdk_mcp_server`, which would answer malformed calls itself, unaudited.
    return McpSdkServerConfig(type="sdk", name=name, instance=mcp.as_server(runtime, name=name, context=context))
