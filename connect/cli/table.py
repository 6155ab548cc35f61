"""Aligned columns for a terminal."""

import unicodedata
from collections.abc import Iterable, Sequence

import click

from connect.core.text import printable


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A heading that starts with `>` aligns its column to the right."""
    lines = [
        [heading.lstrip(">") for heading in headings],
        *([printable(cell) for cell in row] for row in rows),
    ]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]

    def aligned(line: list[str]) -> str:
        cells = []
        for heading, width, cell in zip(headings, widths, line, strict=True):
            padding = " " * (width - _width(cell))
            cells.append(padding + cell if heading.startswith(">") else cell + padding)
        return "  ".join(cells).rstrip()

    heading, *body = map(aligned, lines)
    click.secho(heading, bold=True)
    click.echo("\n".join(body))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
