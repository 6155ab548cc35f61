"""Benchmarks of Connect beside its peers. Run them with `python -m tests.bench`."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


class BenchError(Exception):
    """Something would not start or gave a wrong answer, so its figures would mean nothing."""
