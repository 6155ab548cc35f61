"""Thin adapters between the tool runtime and agent frameworks."""
