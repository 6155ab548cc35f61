"""The variables that lead an agent's model calls to the gateway."""

from collections.abc import Mapping

from connect.core.errors import PolicyError
from connect.core.policy import Policy
from connect.core.urls import check_base_url, upstream_variable
from connect.gateway.routes import Routes

RUN_VARIABLE = "CONNECT_RUN_ID"
OPENAI_URL = "https://api.openai.com/v1"
ANTHROPIC_URL = "https://api.anthropic.com"

# Given only OPENAI_API_BASE, OpenAI's SDK calls OpenAI while LiteLLM calls that URL. Both prefer the
# OPENAI_BASE_URL that we export, so any guess would send someone's key to the wrong server.
_AMBIGUOUS = (
    "OPENAI_API_BASE was set and OPENAI_BASE_URL was not, so it is unclear which server this key is for. "
    f"Set OPENAI_BASE_URL too: to the same URL, or to {OPENAI_URL}"
)


def agent_environment(inherited: Mapping[str, str], policy: Policy, routes: Routes, run_id: str) -> dict[str, str]:
    base_url = _preset(inherited, "OPENAI_BASE_URL")
    api_base = _preset(inherited, "OPENAI_API_BASE")
    unclear = base_url is None and api_base is not None and api_base.rstrip("/") != OPENAI_URL
    openai = routes.add("openai", "openai", base_url or OPENAI_URL, _AMBIGUOUS if unclear else None)
    anthropic_url = _preset(inherited, "ANTHROPIC_BASE_URL") or ANTHROPIC_URL
    exported = {
        RUN_VARIABLE: run_id,
        "OPENAI_BASE_URL": openai,
        "OPENAI_API_BASE": routes.add("openai", "openai", api_base) if api_base else openai,
        "ANTHROPIC_BASE_URL": routes.add("anthropic", "anthropic", anthropic_url),
    }
    for name, upstream in policy.upstreams.items():
        exported[upstream_variable(name)] = routes.add(name, upstream.kind, upstream.url)
    return {**inherited, **exported}


def _preset(inherited: Mapping[str, str], variable: str) -> str | None:
    url = inherited.get(variable, "").strip()
    try:
        return check_base_url(url) if url else None
    except ValueError as error:
        raise PolicyError(f"{variable} {error}. Correct it, or unset it.") from None
