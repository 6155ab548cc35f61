"""Connect: a local-first supervisor for AI agents."""

__version__ = "0.1.0"
