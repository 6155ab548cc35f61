"""Just enough HTTP/1.1 for the stand-in provider and the load client, which must cost next to nothing."""

import re

CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)")


class MessageReader:
    """Bytes in; `on_head(head)`, `on_body(piece)` and `on_end()` out, for one message after another."""

    def __init__(self, receiver):
        self._receiver = receiver
        self._unread = b""
        self._step = self._head
        self._remaining = 0
        self._chunked = False

    def feed(self, data):
        data = self._unread + data
        position = 0
        # Each step returns how far it read, and stays put when it needs more bytes.
        while position < len(data) and (reached := self._step(data, position)) > position:
            position = reached
        self._unread = data[position:]

    def _head(self, data, start):
        end = data.find(b"\r\n\r\n", start)
        if end < 0:
            return start
        head = data[start:end].lower()
        self._receiver.on_head(head)
        self._chunked = b"\r\ntransfer-encoding: chunked" in head
        if self._chunked:
            self._step = self._chunk_size
        elif (length := CONTENT_LENGTH.search(head)) and int(length[1]):
            self._step, self._remaining = self._body, int(length[1])
        else:
            self._end()
        return end + 4

    def _chunk_size(self, data, start):
        # Starting a byte in skips the line end that closes the previous chunk; int() ignores it.
        end = data.find(b"\r\n", start + 1)
        if end < 0:
            return start
        if size := int(data[start:end], 16):
            self._step, self._remaining = self._body, size
            return end + 2
        if len(data) < end + 4:
            return start
        self._end()
        return end + 4

    def _body(self, data, start):
        piece = data[start : start + self._remaining]
        self._remaining -= len(piece)
        self._receiver.on_body(piece)
        if not self._remaining:
            if self._chunked:
                self._step = self._chunk_size
            else:
                self._end()
        return start + len(piece)

    def _end(self):
        self._step = self._head
        self._receiver.on_end()


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)
