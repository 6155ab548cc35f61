"""Where providers live, for requests that name their upstream themselves."""

from collections.abc import Mapping
from dataclasses import replace

from connect.core.policy import Kind, Upstream
from connect.gateway.routes import Route

OPENAI_URL = "https://api.openai.com/v1"
ANTHROPIC_URL = "https://api.anthropic.com"
GEMINI_URL = "https://generativelanguage.googleapis.com"
VERTEX_URL = "https://aiplatform.googleapis.com/v1"
CHATGPT_URL = "https://chatgpt.com/backend-api/codex"

# A host that starts with a dot stands for every host below it. Outside its path a provider serves other things
# too, such as logins, so only what is plainly a model call is Connect's business there.
_KNOWN: tuple[tuple[str, Kind, str], ...] = (
    ("openai", "openai", OPENAI_URL),
    ("openai", "openai", "https://.api.openai.com/v1"),
    ("chatgpt", "openai", CHATGPT_URL),
    ("anthropic", "anthropic", f"{ANTHROPIC_URL}/v1"),
    ("gemini", "gemini", GEMINI_URL),
    ("vertex", "gemini", "https://aiplatform.googleapis.com"),
    ("azure", "openai", "https://.openai.azure.com"),
    ("azure", "openai", "https://.services.ai.azure.com"),
    ("cerebras", "openai", "https://api.cerebras.ai"),
    ("deepseek", "openai", "https://api.deepseek.com"),
    ("fireworks", "openai", "https://api.fireworks.ai"),
    ("groq", "openai", "https://api.groq.com"),
    ("mistral", "openai", "https://api.mistral.ai"),
    ("openrouter", "openai", "https://openrouter.ai/api/v1"),
    ("perplexity", "openai", "https://api.perplexity.ai"),
    ("together", "openai", "https://api.together.xyz"),
    ("together", "openai", "https://api.together.ai"),
    ("xai", "openai", "https://api.x.ai"),
)


class Providers:
    """The known providers, and a policy's upstreams."""

    def __init__(self, upstreams: Mapping[str, Upstream]) -> None:
        named = [Route.to(name, upstream.kind, upstream.url) for name, upstream in upstreams.items()]
        self._routes = [*sorted(named, key=lambda route: -len(route.base_path)), *(Route.to(*row) for row in _KNOWN)]

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys(route.host for route in self._routes))

    def at(self, host: str, port: int) -> list[Route]:
        host = host.lower().rstrip(".")
        return [route for route in self._routes if route.port == port and _covers(route.host, host)]

    def find(self, scheme: str, host: str, port: int, path: str) -> Route | None:
        routes = self.at(host, port)
        if not routes:
            return None
        route = next((route for route in routes if is_below(path, route.base_path)), routes[0])
        if route.host.startswith("."):
            route = replace(route, host=host.lower(), authority=host)
        return route if route.scheme == scheme else replace(route, scheme=scheme)


def is_below(path: str, base: str) -> bool:
    return path.startswith(base) and path[len(base) :][:1] in ("", "/", "?")


def _covers(pattern: str, host: str) -> bool:
    return host.endswith(pattern) if pattern.startswith(".") else host == pattern
