"""Usage: MODE CALLS SERVER... Lists the tools, makes the calls, and prints what it saw, as mcp_client.mjs does."""

import asyncio
import json
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters, types


async def roots(_):
    return types.ListRootsResult(roots=[types.Root(uri=Path.cwd().as_uri(), name="project")])


async def elicit(*_):
    return types.ElicitResult(action="accept", content={"name": "Ada"})


async def call(client, name, arguments):
    progress = []

    async def on_progress(step, *_):
        progress.append(step)

    result = await client.call_tool(name, arguments, progress_callback=on_progress)
    text = result.content[0].text
    return {"text": text, "failed": result.is_error, "structured": result.structured_content, "progress": progress}


async def main(mode, calls, command, *arguments):
    server = StdioServerParameters(command=command, args=list(arguments))
    async with Client(server, mode=mode, list_roots_callback=roots, elicitation_callback=elicit) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        results = [await call(client, *each) for each in json.loads(calls)]
        print(json.dumps({"revision": client.protocol_version, "tools": tools, "results": results}))


asyncio.run(main(*sys.argv[1:]))
