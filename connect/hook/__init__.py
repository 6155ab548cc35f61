"""The PreToolUse hook for Claude Code and Codex."""
