"""Usage in Anthropic's Messages API."""

from connect.core.records import Json
from connect.core.usage import Usage
from connect.gateway.estimate import text_pattern
from connect.gateway.reader import Reader
from connect.gateway.wire_json import Fields, count, name, overwrite, part, parts

_MAIN_ITERATIONS = ("message", "fallback_message")


class MessagesReader(Reader):
    fields = Fields("type", "message", "model", "usage")
    markers = (b'_tokens"', b"message_stop")
    streamed_text = whole_text = text_pattern("text", "thinking", "partial_json")

    def read(self, event: Json) -> None:
        message = part(event, "message") or event
        self.model = name(message, "model") or self.model
        usage = part(message, "usage")
        overwrite(self.reported, usage)
        # The `output_tokens` of `message_start` is a placeholder.
        self.final = self.final or (event.get("type") == "message_delta" and "output_tokens" in usage)
        self.ended = self.ended or event.get("type") == "message_stop"

    def usage(self) -> Usage:
        if self._fell_back():
            return Usage(web_searches=_web_searches(self.reported))
        return _usage(self.reported)

    def extras(self) -> tuple[tuple[str | None, Usage], ...]:
        """Compaction and advisors are outside the top-level counts."""
        every = self._fell_back()
        return tuple(
            (name(iteration, "model"), _usage(iteration))
            for iteration in parts(self.reported, "iterations")
            if every or iteration.get("type") not in _MAIN_ITERATIONS
        )

    def _fell_back(self) -> bool:
        """Several models then share the reply, and only the iterations say which used what."""
        return any(item.get("type") == "fallback_message" for item in parts(self.reported, "iterations"))


def _usage(reported: Json) -> Usage:
    lifetimes = part(reported, "cache_creation")
    written_long = count(lifetimes, "ephemeral_1h_input_tokens")
    written = max(
        count(reported, "cache_creation_input_tokens"),
        count(lifetimes, "ephemeral_5m_input_tokens") + written_long,
    )
    cached = count(reported, "cache_read_input_tokens")
    return Usage(
        input_tokens=count(reported, "input_tokens") + cached + written,
        output_tokens=count(reported, "output_tokens"),
        cached_input_tokens=cached,
        cache_write_tokens=written,
        cache_write_1h_tokens=written_long,
        web_searches=_web_searches(reported),
    )


def _web_searches(reported: Json) -> int:
    return count(part(reported, "server_tool_use"), "web_search_requests")
