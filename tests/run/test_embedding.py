"""The undocumented parts of mitmproxy that the embedding leans on."""

import asyncio
import socket
from contextlib import asynccontextmanager

import httpx
from hypothesis import given
from hypothesis import strategies as st
from mitmproxy.http import Headers

from connect.run.embedding.headers import IndexedHeaders
from connect.run.embedding.server import EmbeddedProxy
from tests.support.provider import Provider


class SendTo:
    """Routes each request to the port that its path names."""

    def __init__(self):
        self.hooks = []

    def request(self, flow):
        self.hooks.append("request")
        flow.request.host, flow.request.port = "127.0.0.1", int(flow.request.path[1:])

    def server_connected(self, _):
        self.hooks.append("server_connected")

    def response(self, _):
        self.hooks.append("response")


@asynccontextmanager
async def client_of(addons, faults):
    server = await EmbeddedProxy(faults.append).serve(socket.create_server(("127.0.0.1", 0)), addons)
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}") as client:
        yield client
    server.close()


def get_each(addons, ports):
    async def scenario():
        async with client_of(addons, faults) as client:
            return [(await client.get(f"/{port}")).status_code for port in ports]

    faults = []
    return asyncio.run(scenario()), faults


def test_a_connection_upstream_is_reused_only_for_its_own_upstream(provider):
    router = SendTo()
    with Provider() as other:
        statuses, faults = get_each([router], [provider.port, provider.port, other.port, provider.port])

    assert (statuses, faults) == ([200] * 4, [])
    assert (len(provider.requests), len(other.requests)) == (3, 1)
    assert router.hooks.count("server_connected") == 2


def test_an_addon_that_waits_holds_back_the_later_ones(provider):
    router = SendTo()

    class Waiting:
        async def request(self, _):
            await asyncio.sleep(0.01)
            router.hooks.append("waited")

    assert get_each([Waiting(), router], [provider.port]) == ([200], [])
    assert router.hooks == ["waited", "request", "server_connected", "response"]


def test_an_addon_that_raises_is_reported_and_the_rest_still_run(provider):
    class Broken:
        def request(self, _):
            raise ZeroDivisionError

    statuses, faults = get_each([Broken(), SendTo()], [provider.port])

    assert statuses == [200]
    assert [type(fault) for fault in faults] == [ZeroDivisionError]


_NAMES = st.sampled_from(["Host", "host", "Accept", "X-One", "x-one"])


@given(st.lists(st.tuples(_NAMES.map(str.encode), st.binary(max_size=3))), st.lists(st.tuples(_NAMES, st.booleans())))
def test_indexed_headers_answer_as_mitmproxys_own_do_through_any_changes(fields, changes):
    ours, theirs = IndexedHeaders(tuple(fields)), Headers(fields)
    for name, remove in changes:
        assert (ours.get(name), name in ours) == (theirs.get(name), name in theirs)
        for headers in (ours, theirs):
            if remove:
                headers.pop(name, None)
            else:
                headers[name] = "new"
        assert ours.fields == theirs.fields
