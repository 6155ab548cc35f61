"""Flows as people read them: comments, assembled replies, and copies without credentials."""
