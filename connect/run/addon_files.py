"""The addons are loaded by path, from the very files that teams give to `mitmdump -s`."""

import importlib.util
from pathlib import Path
from types import ModuleType

import connect


def addon_path(name: str) -> Path:
    package = Path(connect.__file__).parent
    in_wheel = package / "_addons"
    return (in_wheel if in_wheel.is_dir() else package.parent / "addons") / f"{name}.py"


def load_addon(name: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, addon_path(name))
    if spec is None or spec.loader is None:
        raise ImportError(name)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
