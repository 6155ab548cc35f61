"""A runtime for an agent's tools."""
