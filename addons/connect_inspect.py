"""Comments each flow with its model, tokens, cost and refusal, and shows a streamed reply as one message.

Load it after Connect's other addons. Alone, as for reading saved flows, it adds only the content view.
"""

from weakref import WeakKeyDictionary

from mitmproxy import ctx
from mitmproxy.addonmanager import Loader
from mitmproxy.http import HTTPFlow

from connect.core.text import printable
from connect.gateway.gateway import Gateway, newest_message
from connect.gateway.inspection.bodies import CUT_SHORT, Tee
from connect.gateway.inspection.comments import Turns, describe_exchange
from connect.gateway.standalone import shared_gateway

WEB_COLUMNS = ["icon", "path", "status", "time", "comment"]


class ConnectInspect:
    """Not an `Addon`, which would set up a gateway and record a run."""

    def __init__(self, gateway: Gateway | None = None) -> None:
        self._given = gateway
        self._tees: WeakKeyDictionary[HTTPFlow, Tee] = WeakKeyDictionary()
        self._turns: WeakKeyDictionary[HTTPFlow, Turns] = WeakKeyDictionary()
        self._comments: WeakKeyDictionary[HTTPFlow, str] = WeakKeyDictionary()

    @property
    def gateway(self) -> Gateway | None:
        return self._given or (shared_gateway() if shared_gateway.cache_info().currsize else None)

    def load(self, loader: Loader) -> None:
        # Imported here, since a run's gateway has no use for content views.
        from mitmproxy import contentviews

        from connect.gateway.inspection.view import ModelReply

        contentviews.add(ModelReply)

    def running(self) -> None:
        if "web_columns" in ctx.options and ctx.options.rfile and not ctx.options.has_changed("web_columns"):
            ctx.options.update(web_columns=WEB_COLUMNS)

    def responseheaders(self, flow: HTTPFlow) -> None:
        """Unlike `store_streamed_bodies`, this is bounded, and keeps a reply that is cut off."""
        if flow.response and flow.response.stream and self.gateway and self.gateway.find(flow):
            flow.response.stream = self._tees[flow] = Tee(flow.response.stream)

    def websocket_message(self, flow: HTTPFlow) -> None:
        if not (flow.live and self.gateway and self.gateway.find(flow)):
            return
        turns = self._turns.setdefault(flow, Turns())
        turns.watch(self.gateway.turns(flow))
        # A refused turn ends with the error that is sent back.
        if not newest_message(flow).from_client:
            self._comment(flow, turns.news())

    def conclude(self, flow: HTTPFlow) -> None:
        if turns := self._turns.pop(flow, None):
            self._comment(flow, turns.news())
        elif exchange := self.gateway and self.gateway.find(flow):
            comment, tee = describe_exchange(exchange), self._tees.pop(flow, None)
            if tee and flow.response and flow.response.raw_content is None:
                flow.response.raw_content = bytes(tee.kept)
                comment += f" {CUT_SHORT}" if tee.cut_short else ""
            if tee:
                tee.kept.clear()
            self._comment(flow, comment.strip())

    response = error = websocket_end = conclude

    def _comment(self, flow: HTTPFlow, comment: str) -> None:
        """Replaces our own last comment, and keeps anyone else's."""
        if comment:
            theirs = flow.comment.replace(self._comments.get(flow, ""), "").strip()
            self._comments[flow] = printable(comment)
            flow.comment = f"{theirs} {self._comments[flow]}".lstrip()


addons = [ConnectInspect()]
