"""What Connect's addons have in common."""

from mitmproxy import ctx
from mitmproxy.addonmanager import Loader

from connect.gateway.gateway import Gateway
from connect.gateway.routes import IDLE_SECONDS, UNROUTED
from connect.gateway.standalone import loaded_addons, shared_gateway

_OPTIONS = (
    ("connect_policy", "", "Connect's policy file."),
    ("connect_agent", "mitmproxy", "The agent under whose name Connect records this proxy's usage."),
    ("connect_home", "", "Where Connect keeps its state. Default: CONNECT_HOME, or your configuration directory."),
)


class Addon:
    """Given no gateway, an addon is under mitmproxy's own programs, and shares one that their options set up."""

    def __init__(self, gateway: Gateway | None = None) -> None:
        if gateway:
            self.gateway = gateway

    def load(self, loader: Loader) -> None:
        for name, default, description in _OPTIONS:
            loader.add_option(name, str, default, description)
            _make_acceptable(name)
        loaded_addons[type(self).__name__] = True
        # These are read when a client connects, for which `running` can be too late.
        if any(UNROUTED[0] in mode for mode in ctx.options.mode):
            ctx.options.update_defer(connection_strategy="lazy")
        if not ctx.options.has_changed("tcp_timeout"):
            ctx.options.update(tcp_timeout=IDLE_SECONDS)

    def configure(self, updated: set[str]) -> None:
        # Not before: until now, options from the command line may not have been applied.
        is_new = not shared_gateway.cache_info().currsize
        self.gateway = shared = shared_gateway()
        if "connect_policy" in updated and not is_new:
            shared.read_policy()

    def done(self) -> None:
        loaded_addons[type(self).__name__] = False


def _make_acceptable(option: str) -> None:
    """On a value that it cannot take, mitmproxy would silently run without the addon. Of several, the last counts."""
    given = ctx.options.deferred.get(option)
    if hasattr(given, "val"):
        given = (given.val or [""])[-1]  # type: ignore[union-attr]
    if option in ctx.options.deferred:
        ctx.options.deferred[option] = str(given or "")
