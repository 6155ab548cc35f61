"""Counts what each model call uses, as its reply passes through."""

from collections.abc import Awaitable
from functools import partial

from mitmproxy.http import HTTPFlow, Response

from connect.core.records import Outcome
from connect.gateway import usage_option
from connect.gateway.exchange import Exchange
from connect.gateway.gateway import Gateway
from connect.gateway.reply import ReplyMeter


class ConnectMeter:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self._usage_option = usage_option.UsageOption()

    def request(self, flow: HTTPFlow) -> None:
        if flow.response or flow.error:
            return
        try:
            exchange = self.gateway.open(flow)
            if exchange is None:
                return
            self.gateway.account.begin(exchange)
            if exchange.number:
                self._usage_option.ask(flow.request, exchange)
                self.gateway.answering(exchange)
            exchange.watched = True
        except Exception as error:
            self.gateway.fail_closed(flow, error)

    def responseheaders(self, flow: HTTPFlow) -> None:
        exchange, response = self.gateway.find(flow), flow.response
        if exchange is None or response is None or not exchange.watched:
            return
        if not exchange.number:
            response.stream = response.stream or not 300 <= response.status_code < 400
            return
        status = exchange.status = response.status_code
        # These two are kept whole, since they may have to be answered otherwise.
        if 300 <= status < 400 or (exchange.asked_for_usage and status in usage_option.OBJECTION_STATUSES):
            return
        hide_usage = exchange.asked_for_usage and usage_option.can_hide_usage(response)
        meter = _attach_meter(exchange, response, hide_usage=hide_usage)
        if hide_usage:
            usage_option.reframe(flow.request, response)
        response.stream = partial(self._pass_on, exchange, meter)

    def response(self, flow: HTTPFlow) -> Awaitable[None] | None:
        exchange, response = self.gateway.find(flow), flow.response
        if exchange is None or response is None or not exchange.number:
            return None
        if exchange.meter is None and exchange.asked_for_usage and usage_option.may_object(response):
            return self._repeat_as_written(flow, exchange)
        self._finish(exchange, response)
        return None

    def error(self, flow: HTTPFlow) -> None:
        exchange = self.gateway.find(flow)
        if exchange is None or not exchange.number:
            return
        try:
            if exchange.meter:
                exchange.meter.finish(whole=False)
        except Exception as error:
            self.gateway.lose_count(error)
        sent = flow.server_conn.timestamp_tcp_setup is not None or flow.server_conn.connected
        self._settle(exchange, "interrupted" if sent else "failed", sent=sent)
        self.gateway.answered(exchange)

    def _pass_on(self, exchange: Exchange, meter: ReplyMeter, data: bytes) -> bytes | list[bytes]:
        try:
            passed = meter.feed(data) if data else meter.finish(whole=True)
            # Charged before the agent sees the end, so that its next call meets the new total.
            if meter.reader.ended or not data:
                self._settle(exchange)
        except Exception as error:
            self.gateway.lose_count(error)
            passed = data
        # An empty chunk would end a chunked reply, and it would look complete.
        return passed or []

    async def _repeat_as_written(self, flow: HTTPFlow, exchange: Exchange) -> None:
        exchange.status = None
        try:
            flow.response = await usage_option.send_as_written(flow.request, exchange)
            # If it fails again, the objection was to something that the agent wrote.
            if flow.response.status_code not in usage_option.OBJECTION_STATUSES:
                self._usage_option.stop_asking(exchange)
        except Exception as error:
            flow.response = Response.make(502, f"The upstream's reply did not arrive: {type(error).__name__}")
            self._settle(exchange, "interrupted")
        self._finish(exchange, flow.response)

    def _finish(self, exchange: Exchange, response: Response) -> None:
        try:
            if exchange.meter is None:
                exchange.status = response.status_code
                meter = _attach_meter(exchange, response, hide_usage=False)
                meter.feed(response.raw_content or b"")
                meter.finish(whole=True)
        except Exception as error:
            self.gateway.lose_count(error)
        self._settle(exchange)
        self.gateway.answered(exchange)

    def _settle(self, exchange: Exchange, outcome: Outcome | None = None, *, sent: bool = True) -> None:
        succeeded = exchange.status is not None and exchange.status < 300
        try:
            self.gateway.account.settle(exchange, outcome or ("completed" if succeeded else "failed"), sent=sent)
        except Exception as error:
            self.gateway.lose_count(error)


def _attach_meter(exchange: Exchange, response: Response, *, hide_usage: bool) -> ReplyMeter:
    if exchange.endpoint.reader is None:
        raise ValueError("only a model call has a meter")
    encoding = response.headers.get("content-encoding", "")
    exchange.meter = ReplyMeter(exchange.endpoint.reader(), encoding, hide_usage=hide_usage)
    return exchange.meter
