"""Figures, the goals that they are held to, and the Markdown that shows both."""

import operator
import platform
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

import psutil

RELATIONS = {"<": operator.lt, "≤": operator.le, "≥": operator.ge}
ABSENT = "-"


@dataclass(frozen=True)
class Goal:
    """A bound on a figure or, with `of`, on its ratio to that column's figure."""

    relation: str
    bound: float
    of: str | None = None

    def reading(self, values, subject):
        if subject not in values:
            return None
        if self.of is None:
            return values[subject]
        # Noise can leave a difference at or below zero, and a ratio to that says nothing.
        return values[subject] / values[self.of] if values.get(self.of, 0) > 0 else None

    def met(self, values, subject):
        reading = self.reading(values, subject)
        return None if reading is None else RELATIONS[self.relation](reading, self.bound)


@dataclass(frozen=True)
class Row:
    figure: str
    unit: str
    values: dict
    goals: tuple = ()

    def cell(self, column):
        return f"{_number(self.values[column])} {self.unit}".strip() if column in self.values else ABSENT

    def ratios(self, subject):
        readings = [(goal.of, goal.reading(self.values, subject)) for goal in self.goals if goal.of]
        return ", ".join(f"{_number(ratio)}x {of}" for of, ratio in readings if ratio is not None)

    def target(self):
        return ", ".join(
            f"{goal.relation} {goal.bound:g}" + (f"x {goal.of}" if goal.of else f" {self.unit}".rstrip())
            for goal in self.goals
        )

    def result(self, subject):
        verdicts = [goal.met(self.values, subject) for goal in self.goals]
        if False in verdicts:
            return "**missed**"
        if None in verdicts:
            return "met where compared" if True in verdicts else "not compared"
        return "met" if verdicts else ""


@dataclass
class Table:
    title: str
    columns: list
    subjects: list  # The columns that the goals apply to.
    rows: list = field(default_factory=list)
    notes: list = field(default_factory=list)

    def markdown(self):
        header = ["", *self.columns, "Ratio", "Target", "Result"]
        lines = [header, ["---"] * len(header)]
        for row in self.rows:
            cells = [row.cell(column) for column in self.columns]
            lines.append([row.figure, *cells, self._each(row.ratios), row.target(), self._each(row.result)])
        table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return "\n\n".join([f"## {self.title}", table, *self.notes])

    def _each(self, describe):
        return " / ".join(filter(None, map(describe, self.subjects)))


def setting(connect, peers):
    """The hardware and versions that the figures belong to."""
    cores = len(psutil.Process().cpu_affinity())
    memory = psutil.virtual_memory().total / 1e9
    reported = subprocess.run([connect, "version"], capture_output=True, text=True, check=False).stdout.split()
    versions = [f"Connect {reported[-1] if reported else '(version unknown)'}"]
    versions.append(f"Python {platform.python_version()}")
    for package in ("mitmproxy", "openai"):
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    versions += [peer.describe() for peer in peers]
    return (
        f"- Hardware: {_processor()}, {cores} cores, {memory:.0f} GB, Linux {platform.release()}\n"
        f"- Versions: {', '.join(versions)}"
    )


def _processor():
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def _number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
