"""The process of `--inspect`: mitmweb, read-only and without a proxy. Its stdin brings the token, then the flows."""

import asyncio
import os
import socket
import sys
from typing import Any

from mitmproxy.exceptions import FlowReadException
from mitmproxy.flow import Flow
from mitmproxy.http import HTTPFlow
from mitmproxy.io import FlowReader
from mitmproxy.options import Options
from mitmproxy.tools.web.master import WebMaster
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPMessageDelegate, HTTPServerRequest
from tornado.routing import Router
from tornado.web import Application, RequestHandler

from connect.run.addon_files import load_addon
from connect.store.fault_log import log_fault
from connect.store.home import Home

MAX_FLOWS = 2000
MAX_BYTES = 256 * 1024 * 1024
_MAX_REQUEST_BYTES = 64 * 1024
_NEEDED_ADDONS = ("view", "eventstore", "webauth")
_ABOUT_THE_COMPUTER = ("/processes", "/executable-icon")


class _ReadOnly(Router):
    """Options, commands, edits and replays all take another method than GET, so none reaches mitmweb."""

    def __init__(self, app: Application) -> None:
        self._app = app

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> HTTPMessageDelegate:
        logs_in = request.method == "POST" and request.path == "/"
        if logs_in or (request.method in ("GET", "HEAD") and request.path not in _ABOUT_THE_COMPUTER):
            return self._app.find_handler(request, **kwargs)
        return self._app.get_handler_delegate(request, _Refuse)


class _Refuse(RequestHandler):
    def check_xsrf_cookie(self) -> None:
        """The answer is the same either way."""

    def prepare(self) -> None:
        self.set_status(405)
        self.finish("Connect's viewer is read-only.")


class _Shelf:
    """Holds the newest flows. A flow comes twice: when it starts, and when it has ended."""

    def __init__(self, master: WebMaster) -> None:
        self._view = master.view
        self._sizes: dict[str, int] = {}
        self._total = 0

    def put(self, flow: Flow) -> None:
        if known := self._view.get_by_id(flow.id):
            known.set_state(flow.get_state())
            self._view.update([known])
        else:
            self._view.add([flow])
        self._total -= self._sizes.pop(flow.id, 0)
        self._sizes[flow.id] = _size(flow)
        self._total += self._sizes[flow.id]
        while len(self._sizes) > MAX_FLOWS or self._total > MAX_BYTES:
            oldest = next(iter(self._sizes))
            self._total -= self._sizes.pop(oldest)
            if gone := self._view.get_by_id(oldest):
                self._view.remove([gone])


def _size(flow: Flow) -> int:
    if not isinstance(flow, HTTPFlow):
        return 0
    bodies = [message.raw_content or b"" for message in (flow.request, flow.response) if message]
    return sum(map(len, bodies)) + sum(
        len(each.content) for each in (flow.websocket.messages if flow.websocket else ())
    )


def _master(port: int, token: str) -> WebMaster:
    """It is never run, which is the step that would start a proxy, make a CA and open a browser."""
    master = WebMaster(Options(confdir=os.devnull, server=False), with_termlog=False)
    # The others then hear of no option and no flow.
    master.addons.chain = [master.addons.get(name) for name in _NEEDED_ADDONS]
    master.commands.commands.clear()
    inspect = load_addon("connect_inspect")
    master.addons.add(*inspect.addons)
    master.options.update(web_port=port, web_password=token, web_columns=inspect.WEB_COLUMNS)
    return master


async def _serve(listener: socket.socket) -> None:
    master = _master(listener.getsockname()[1], sys.stdin.buffer.readline().decode().strip())
    # The token is random, so mitmweb's warning about a plain password does not apply.
    await asyncio.sleep(0)
    master.events.clear()
    listener.setblocking(False)
    HTTPServer(_ReadOnly(master.app), max_body_size=_MAX_REQUEST_BYTES).add_socket(listener)
    shelf, flows = _Shelf(master), iter(FlowReader(sys.stdin.buffer).stream())
    while flow := await asyncio.to_thread(next, flows, None):
        shelf.put(flow)


if __name__ == "__main__":
    descriptor, home, run_id = sys.argv[1:]
    try:
        asyncio.run(_serve(socket.socket(fileno=int(descriptor))))
    except FlowReadException:
        # The supervisor died in the middle of a flow.
        pass
    except Exception as error:
        log_fault(Home.locate(home), run_id, error)
