"""FastMCP's proxy at its fastest: one connected client, shared by every request."""

import asyncio
import sys

from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy


async def main(command, *arguments):
    async with Client(StdioTransport(command, list(arguments), keep_alive=False)) as client:
        await create_proxy(client).run_async(show_banner=False)


asyncio.run(main(*sys.argv[1:]))
