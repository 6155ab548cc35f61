"""`connect mcp` beside other MCP gates, all in front of one minimal server."""

import sys
import time

from ..report import Table
from .field import PEERS, Field
from .scenarios import first_list, large_result, memory, small_call

__all__ = ["PEERS", "SCENARIOS", "measure"]

# A scenario takes the Field and yields report rows.
SCENARIOS = {"mcp-call": small_call, "mcp-large": large_result, "mcp-startup": first_list, "mcp-memory": memory}


def measure(scenarios, peer_names, options, scratch):
    field = Field(options.connect, peer_names, scratch)
    table = Table("MCP gate", [each.name for each in field.contenders], [each.name for each in field.connects])
    table.notes.append("Times are totals, from the client to the server and back.")
    for name in scenarios:
        print(f"{name}: ", end="", file=sys.stderr, flush=True)
        started = time.monotonic()
        table.rows += SCENARIOS[name](field)
        print(f"{time.monotonic() - started:.0f} s", file=sys.stderr)
    return table
