"""The home of the gate in front of stdio MCP servers."""
