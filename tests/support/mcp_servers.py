"""The real MCP servers that `make sdks` installs, and what a gate in front of one leaves behind."""

import json
from pathlib import Path

import psutil
import pytest

from tests.support.processes import alive

_INSTALLED = Path(__file__).parents[2] / ".cache" / "sdks"
NODE_MODULES = _INSTALLED / "node" / "node_modules"
PYTHON = str(_INSTALLED / "python" / "bin" / "python")
REFUSED = "Connect refused this call: "


def skip_unless_installed():
    if not (any(_INSTALLED.glob("python/lib/*/site-packages/mcp")) and Path(node_server("filesystem")).exists()):
        pytest.skip("the MCP clients and servers are not installed: run `make sdks`")


def node_server(name):
    return str(NODE_MODULES / "@modelcontextprotocol" / f"server-{name}" / "dist" / "index.js")


def decisions(connect):
    """The tool and the code of each decision in the audit log."""
    done = connect("audit", "--json")
    assert done.returncode == 0, done.stderr
    return [(entry["tool"], entry["code"]) for entry in map(json.loads, done.stdout.splitlines())]


def spans(connect, run):
    shown = connect.json("runs", "show", run["id"], "--json")
    return [(span["name"], span["decision"], span["failed"]) for span in shown["spans"]]


def working_in(folder):
    """A gate and its server inherit their client's folder, so this finds them even as orphans."""
    return alive(process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(folder))
