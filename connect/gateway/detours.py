"""Requests that would not have gone to a provider's usual address, had Connect not exported a base URL."""

import re
from dataclasses import replace

from mitmproxy.http import Headers

from connect.gateway.providers import CHATGPT_URL
from connect.gateway.routes import Route, Routes

_LOCATION = re.compile(r"/locations/([a-z0-9-]+)/")
_NO_AZURE = (
    "it is meant for Azure, but the client took OPENAI_BASE_URL, which leads to OpenAI. Set AZURE_OPENAI_ENDPOINT"
)


def as_intended(routes: Routes, route: Route, path: str, headers: Headers) -> tuple[Route, str]:
    match route.host:
        case "api.openai.com" if "api-key" in headers or "api-version=" in path:
            # Node's AzureOpenAI prefers OPENAI_BASE_URL to its own endpoint.
            azure = routes.named("azure")
            if azure is None:
                return replace(route, closed=_NO_AZURE), path
            return azure, f"{azure.base_path}/openai{route.below_base(path)}"
        case "api.openai.com" if "chatgpt-account-id" in headers:
            # Codex picks its default host by its login, which can sit in a keyring or change during a run.
            chatgpt = Route.to("chatgpt", "openai", CHATGPT_URL, key=route.key)
            return chatgpt, f"{chatgpt.base_path}{chatgpt.below_base(route.below_base(path))}"
        case "api.anthropic.com" if path.startswith(("/messages", "/files", "/skills", "/models")):
            # For the Vercel AI SDK the base URL includes the version, and for Anthropic's own it does not.
            return route, f"/v1{path}"
        case "aiplatform.googleapis.com" if (location := _LOCATION.search(path)) and location[1] != "global":
            # Vertex has a host for each region, and a client can use several in one run.
            region = location[1]
            host = f"aiplatform.{region}.rep.googleapis.com" if region in ("us", "eu") else f"{region}-{route.host}"
            return replace(route, host=host, authority=host), path
    return route, path
