"""The gate in front of a stdio MCP server: it judges tool calls, and passes all else byte for byte."""
