"""How rules name a path, for the hook and the built-in tools alike."""

import os


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def user_home() -> str:
    return os.path.realpath(os.path.expanduser("~"))


def spellings(path: str, projects: list[str]) -> list[str]:
    """Each way that a rule may name where an absolute path leads."""
    real, home = os.path.realpath(path), user_home()
    inside = [os.path.relpath(real, top) for top in projects if within(real, top)]
    found = [real, *inside, *(form for name in inside for form in (f"./{name}", os.path.basename(name)))]
    if within(real, home):
        found.append(f"~/{os.path.relpath(real, home)}")
    # A folder can be known by a link, as /tmp is on macOS.
    return [*found, os.path.normpath(path)]
