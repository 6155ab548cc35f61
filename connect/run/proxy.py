"""The gateway of a run: mitmproxy in reverse mode, with Connect's addons and no others."""

import resource
import socket
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from connect.gateway.gateway import Gateway
from connect.run.addon_files import load_addon
from connect.run.embedding.server import EmbeddedProxy
from connect.run.tls import UpstreamTls

if TYPE_CHECKING:
    from connect.run.interception import Interception

_WANTED_DESCRIPTORS = 10_240
"""Two for each call in flight. This is the most that macOS grants."""


async def serve(
    listener: socket.socket,
    gateway: Gateway,
    interception: "Interception | None" = None,
    observers: Sequence[object] = (),
) -> None:
    """`observers` are further addons, which see each flow after Connect's own."""
    _raise_descriptor_limit()
    # In this order: a request is checked, then watched, and only then given somewhere to go.
    addons = [
        load_addon("connect_limits").ConnectLimits(gateway),
        load_addon("connect_meter").ConnectMeter(gateway),
        load_addon("connect_route").ConnectRoute(gateway),
        UpstreamTls(gateway.network),
        *observers,
    ]
    proxy = EmbeddedProxy(gateway.on_fault)
    gateway.inject = proxy.inject
    await proxy.serve(listener, addons)
    if interception:
        from connect.run.embedding.forward import ForwardProxy

        forward = ForwardProxy(gateway, interception.authority)
        await proxy.serve(socket.socket(fileno=interception.listener), [forward, *addons], forward=True)


def _raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_DESCRIPTORS if hard == resource.RLIM_INFINITY else hard
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
