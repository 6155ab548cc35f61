"""The descriptors that a command was given are its own. Connect neither reuses their numbers nor holds them open."""

import os
from contextlib import suppress


def reserve_closed_streams() -> list[int]:
    """Keeps our own files off the numbers of closed standard streams. An exec closes them again."""
    reserved = []
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        reserved.append(descriptor)
    os.close(descriptor)
    return reserved


def inherited_descriptors() -> list[int]:
    """Those beyond the standard three. What Python opens is not inheritable, and so is left out."""
    found = []
    with suppress(OSError):
        for descriptor in map(int, os.listdir("/dev/fd")):
            # The listing's own descriptor is closed by now.
            with suppress(OSError):
                if descriptor > 2 and os.get_inheritable(descriptor):
                    found.append(descriptor)
    return found


def release_descriptors(*descriptors: int) -> None:
    """Lets go of the command's pipes, so that their other ends see them close when the command closes them."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in descriptors:
        os.dup2(nothing, descriptor)
    if nothing not in descriptors:
        os.close(nothing)
