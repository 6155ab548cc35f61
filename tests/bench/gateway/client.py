"""The load client. It checks every reply, and every loop is bounded in calls and in time."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from time import perf_counter
from urllib.parse import urlsplit

from .. import BenchError
from . import traffic
from .framing import MessageReader

TIMEOUT = 60
WORD = traffic.WORD.encode()
TAIL_BYTES = 2048


class WrongReplyError(BenchError):
    pass


@dataclass
class Target:
    """Somewhere to send calls, with a tally of those that it answered."""

    name: str
    base_url: str
    tree: object = None
    headers: dict = field(default_factory=dict)
    is_peer: bool = False
    answered: Counter = field(default_factory=Counter)

    def request(self, call):
        url = urlsplit(self.base_url)
        headers = {
            "Host": url.netloc,
            **traffic.SDK_HEADERS,
            **self.headers,
            "Content-Length": len(call.body),
        }
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"POST {url.path.rstrip('/')}/chat/completions HTTP/1.1\r\n{lines}\r\n".encode() + call.body


class Reply:
    """What is needed to time and check a reply, in constant memory."""

    def __init__(self):
        self.started = perf_counter()
        self.first_byte_ms = self.total_ms = None
        self.status = self.tail = b""
        self.words = 0

    def elapsed_ms(self):
        return (perf_counter() - self.started) * 1000

    def add(self, piece):
        if self.first_byte_ms is None:
            self.first_byte_ms = self.elapsed_ms()
        self.words += (self.tail[1 - len(WORD) :] + piece).count(WORD)
        self.tail = (self.tail + piece)[-TAIL_BYTES:]

    def fault(self, call):
        expected = call.stream.events if call.stream else 1
        if self.status != b"200":
            return f"status {self.status.decode()}: {self.tail[:200].decode(errors='replace')}"
        if self.words != expected:
            return f"{self.words} of {expected} pieces of content"
        if call.stream and not self.tail.rstrip().endswith(b"[DONE]"):
            return "a stream without its last event"
        if (b'"prompt_tokens"' in self.tail) != call.shows_usage:
            return "no usage" if call.shows_usage else "usage that was not asked for"
        return None


class Connection(asyncio.Protocol):
    """One keep-alive connection that sends the same call again and again."""

    def __init__(self, target, call):
        self._target, self._call = target, call
        self._request = target.request(call)
        self._finished = None
        self.data_received = MessageReader(self).feed

    def connection_made(self, transport):
        self.transport = transport

    def connection_lost(self, _):
        if self._finished and not self._finished.done():
            self._finished.set_exception(ConnectionResetError("closed before the reply ended"))

    def on_head(self, head):
        self._reply.status = head[9:12]

    def on_body(self, piece):
        self._reply.add(piece)

    def on_end(self):
        self._reply.total_ms = self._reply.elapsed_ms()
        if not self._finished.done():
            self._finished.set_result(None)

    async def send(self):
        if self.transport.is_closing():
            raise ConnectionResetError("closed between calls")
        self._finished = asyncio.get_running_loop().create_future()
        self._reply = Reply()
        self.transport.write(self._request)
        await self._finished
        if fault := self._reply.fault(self._call):
            raise WrongReplyError(f"{self._target.name} answered with {fault}")
        self._target.answered.update(self._call.tally)
        return self._reply


@asynccontextmanager
async def connections(target, call, number=1):
    """Open connections to the target, and put a deadline on all that is done with them."""
    url = urlsplit(target.base_url)
    loop = asyncio.get_running_loop()
    opened = []
    try:
        async with asyncio.timeout(TIMEOUT):
            for _ in range(number):
                _, connection = await loop.create_connection(lambda: Connection(target, call), url.hostname, url.port)
                opened.append(connection)
            yield opened
    except TimeoutError:
        raise WrongReplyError(f"{target.name} did not finish within {TIMEOUT} s") from None
    except OSError as error:
        raise WrongReplyError(f"the connection to {target.name} failed: {error}") from error
    finally:
        for connection in opened:
            connection.transport.abort()


async def one_by_one(target, call, *, calls, seconds):
    """Return the replies to calls made in turn on one connection."""
    async with connections(target, call) as (connection,):
        await connection.send()  # Not timed: this one opens the gateway's upstream connection.
        deadline = perf_counter() + seconds
        replies = []
        while len(replies) < calls and perf_counter() < deadline:
            replies.append(await connection.send())
        return replies


async def saturate(target, call, *, width, calls, seconds):
    """Keep `width` connections busy. Return how many calls were answered and how long that took."""
    sent = 0

    async def work(connection):
        nonlocal sent
        while sent < calls and perf_counter() < started + seconds:
            sent += 1
            await connection.send()

    async with connections(target, call, width) as opened:
        await asyncio.gather(*(connection.send() for connection in opened))  # Not timed, as above.
        started = perf_counter()
        await asyncio.gather(*map(work, opened))
        return sent, perf_counter() - started
