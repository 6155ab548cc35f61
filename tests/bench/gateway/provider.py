"""The stand-in provider. It prints its port, answers at once, and exits when stdin closes."""

import asyncio
import re
import sys
from functools import cache
from itertools import cycle, islice

from . import traffic
from .framing import MessageReader, chunk

HEAD = (
    b"HTTP/1.1 200 OK\r\n"
    b"Date: Sun, 15 Jun 2025 15:06:40 GMT\r\n"
    b"Connection: keep-alive\r\n"
    b"openai-processing-ms: 312\r\n"
    b"openai-version: 2020-10-01\r\n"
    b"x-ratelimit-limit-requests: 10000\r\n"
    b"x-ratelimit-limit-tokens: 30000000\r\n"
    b"x-ratelimit-remaining-requests: 9999\r\n"
    b"x-ratelimit-remaining-tokens: 29999880\r\n"
    b"x-request-id: req_0123456789abcdef0123456789abcdef\r\n"
)
STREAM_HEAD = HEAD + b"Content-Type: text/event-stream; charset=utf-8\r\nTransfer-Encoding: chunked\r\n\r\n"
ANSWER = HEAD + b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (
    len(traffic.answer()),
    traffic.answer(),
)
NOT_FOUND = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
ASKS_USAGE = re.compile(rb'"include_usage":\s*true')
# Stream requests are small, so the rest of a large body need not be kept or searched.
KEPT_BYTES = 2048
BURST_BYTES = 16_384

barrier = cache(asyncio.Barrier)


@cache
def framed_events(stream, with_usage):
    first, repeated, closing = traffic.stream_events(stream, with_usage)
    return chunk(first), list(map(chunk, repeated)), b"".join(map(chunk, closing)) + chunk(b"")


class Provider(asyncio.Protocol):
    def connection_made(self, transport):
        self._transport = transport
        self._streaming = None
        self._writable = asyncio.Event()
        self._writable.set()
        self.data_received = MessageReader(self).feed

    def connection_lost(self, _):
        if self._streaming:
            self._streaming.cancel()

    def pause_writing(self):
        self._writable.clear()

    def resume_writing(self):
        self._writable.set()

    def on_head(self, head):
        self._routed = head.startswith(b"post /v1/chat/completions ")
        self._body = b""

    def on_body(self, piece):
        self._body += piece[: KEPT_BYTES - len(self._body)]

    def on_end(self):
        if not self._routed:
            self._transport.write(NOT_FOUND)
        elif stream := traffic.Stream.find(self._body):
            first, repeated, closing = framed_events(stream, bool(ASKS_USAGE.search(self._body)))
            self._transport.write(STREAM_HEAD + first)
            self._streaming = asyncio.create_task(self._send_rest(stream, repeated, closing))
        else:
            self._transport.write(ANSWER)

    async def _send_rest(self, stream, repeated, closing):
        await barrier(stream.together).wait()
        batch = 1 if stream.gap_ms else max(1, BURST_BYTES // len(repeated[0]))
        events = cycle(repeated)
        for sent in range(1, stream.events, batch):
            await asyncio.sleep(stream.gap_ms / 1000)
            await self._writable.wait()
            self._transport.write(b"".join(islice(events, min(batch, stream.events - sent))))
        self._transport.write(closing)


async def serve():
    server = await asyncio.get_running_loop().create_server(Provider, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(serve())
