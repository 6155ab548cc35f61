"""Saying no in the way that each provider's clients show at once, without retrying or changing model."""

import json
from dataclasses import dataclass

from mitmproxy.http import Response

from connect.core.policy import Kind
from connect.core.records import Json


@dataclass(frozen=True, slots=True)
class Refusal:
    code: str
    reason: str
    model: str | None = None
    status: int | None = None
    retry_after: int | None = None
    """Seconds, if the client should try again."""

    def status_for(self, kind: Kind) -> int:
        # On any other status Claude Code tries older models, and on any but 400 Codex retries.
        return self.status or (402 if kind == "anthropic" else 400)

    def body_for(self, kind: Kind) -> Json:
        message = f"Connect refused this request: {self.reason}."
        if kind == "anthropic":
            error_type = "api_error" if self.retry_after else "billing_error"
            return {"type": "error", "error": {"type": error_type, "message": message}}
        if kind == "gemini":
            return {"error": {"code": self.status_for(kind), "message": message, "status": "FAILED_PRECONDITION"}}
        return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": self.code}}

    def response(self, kind: Kind) -> Response:
        headers = {
            "content-type": "application/json",
            "x-should-retry": "false",
            "x-connect-refusal": self.code,
        }
        if self.retry_after:
            headers |= {"x-should-retry": "true", "retry-after": str(self.retry_after)}
        return Response.make(self.status_for(kind), json.dumps(self.body_for(kind)), headers)


def unreachable(kind: Kind, address: str, reason: str) -> Response:
    """Not a refusal: clients may retry it."""
    error = {"type": "api_error", "message": f"Connect could not reach {address}: {reason}"}
    body = {"type": "error", "error": error} if kind == "anthropic" else {"error": {**error, "code": 502}}
    return Response.make(502, json.dumps(body), {"content-type": "application/json", "connection": "close"})


UNKNOWN_ROUTE = Refusal("unknown_route", "this is not one of the base URLs that it exported", status=404)
INTERNAL_ERROR = Refusal("internal_error", "it could not check it, because of a fault in Connect")
LOST_COUNT = Refusal("internal_error", "it could not count an earlier call, because of a fault in Connect")
