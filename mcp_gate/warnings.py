"""Lines for the user go to stderr, since stdout is the protocol's."""

import os
from contextlib import suppress

from connect.core.text import printable


def warn(text: str) -> None:
    with suppress(OSError):
        os.write(2, f"connect: {printable(text)}\n".encode())
