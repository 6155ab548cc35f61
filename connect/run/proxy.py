"""The gateway of a run: mitmproxy in reverse mode, with Connect's addons and no others."""

import asyncio
import os
import resource
import socket
from contextlib import suppress

from connect.gateway.gateway import Gateway
from connect.run.addon_files import load_addon
from connect.run.embedding.server import EmbeddedProxy
from connect.run.tls import UpstreamTls

_WANTED_DESCRIPTORS = 10_240
"""Two for each call in flight. This is the most that macOS grants."""


async def serve(listener: socket.socket, gateway: Gateway) -> None:
    _raise_descriptor_limit()
    # In this order: a request is checked, then watched, and only then given somewhere to go.
    addons = [
        load_addon("connect_limits").ConnectLimits(gateway),
        load_addon("connect_meter").ConnectMeter(gateway),
        load_addon("connect_route").ConnectRoute(gateway),
        UpstreamTls(os.environ),
    ]
    proxy = EmbeddedProxy(addons, gateway.on_fault)
    await asyncio.start_server(proxy.handle, sock=listener, backlog=socket.SOMAXCONN)


def _raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_DESCRIPTORS if hard == resource.RLIM_INFINITY else hard
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
