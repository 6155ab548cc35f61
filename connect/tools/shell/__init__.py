"""Grades a shell command by the worst thing that it would do."""
