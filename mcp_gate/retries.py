"""A server of 2026 can answer a call by asking for input, and the client then sends it again. That is one call."""

from mcp_gate.tool_call import ToolCall

MAX_ROUNDS = 16
_TICKET_SECONDS = 3600.0
_MAX_TICKETS = 1_000


class Retries:
    """Only the server's own question earns a ticket: `inputResponses` in a call proves nothing."""

    def __init__(self) -> None:
        self._tickets: list[tuple[ToolCall, int, float]] = []

    def expect(self, call: ToolCall, request_state: object, now: float) -> bool:
        """Returns whether a retry will be free."""
        if call.rounds >= MAX_ROUNDS:
            return False
        fresh = [ticket for ticket in self._tickets[-_MAX_TICKETS:] if now < ticket[2]]
        self._tickets = [*fresh, (call, hash(repr(request_state)), now + _TICKET_SECONDS)]
        return True

    def redeem(self, retry: ToolCall) -> ToolCall | None:
        """The call that this one goes on with. Each ticket is used once."""
        if not self._tickets:
            return None
        state = hash(repr(retry.params.get("requestState")))
        for place, (call, expected, until) in enumerate(self._tickets):
            if call.digest == retry.digest and expected == state and retry.arrived < until:
                del self._tickets[place]
                return call
        return None
