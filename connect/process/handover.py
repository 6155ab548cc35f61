"""Replaces this process with a leaner one, which sheds the imports that only starting up needed."""

import os
import pickle
import sys
from collections.abc import Sequence
from typing import Any, NoReturn


def hand_over(module: str, plan: object, descriptors: Sequence[int], flags: Sequence[str] = ()) -> NoReturn:
    if sys.platform == "linux":
        carrier = os.memfd_create("plan")
    else:
        import tempfile

        carrier, path = tempfile.mkstemp()
        os.unlink(path)
    with open(carrier, "wb", closefd=False) as file:
        pickle.dump((plan, list(descriptors)), file)
    os.lseek(carrier, 0, os.SEEK_SET)
    for descriptor in (*descriptors, carrier):
        os.set_inheritable(descriptor, True)
    # `-P` keeps the user's project off the import path.
    os.execv(sys.executable, [sys.executable, *flags, "-P", "-m", module, str(carrier)])


def take_over() -> Any:
    """The plan, in the new process."""
    with open(int(sys.argv[1]), "rb") as file:
        plan, descriptors = pickle.load(file)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return plan
