"""Pricing by an upstream's address. The addresses are only compared: nothing is sent."""

import json
from decimal import Decimal

import pytest

from connect.core.policy import Policy
from connect.core.usage import Reading, Usage
from connect.gateway.charges import Charges
from connect.gateway.endpoints import classify
from connect.gateway.routes import Route
from tests.support.recorded import cases
from tests.support.wire import meter

URLS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
    "openrouter": "https://openrouter.ai/api/v1",
    "xai": "https://api.x.ai/v1",
    "groq": "https://api.groq.com/openai/v1",
    "deepseek": "https://api.deepseek.com",
    "mistral": "https://api.mistral.ai/v1",
    "perplexity": "https://api.perplexity.ai",
}


def charge(url, model, reading, kind="openai"):
    return Charges(Policy(price_catalog=True, max_cost_usd=Decimal(1))).of(Route.to(kind, kind, url), model, reading)


def replies(name):
    for case in cases(name):
        if case.get("status", 200) == 200 and classify("POST", case["path"], case["kind"]).reader:
            yield case, meter(case["path"], [case["body"]], kind=case["kind"])[0]


def last_usage(body):
    lines = [line[5:] for line in body.splitlines() if line.startswith(b"data:") and b"[DONE]" not in line]
    documents = [document.get("response") or document for document in map(json.loads, lines or [body])]
    return next((each["usage"] for each in reversed(documents) if each.get("usage")), {})


def stated_cost(usage):
    if "cost_in_usd_ticks" in usage:
        return usage["cost_in_usd_ticks"] / 1e10
    if usage.get("is_byok"):
        return usage["cost"] + usage["cost_details"]["upstream_inference_cost"]
    return usage.get("cost")


@pytest.mark.parametrize("name", ["openrouter", "xai"])
def test_a_recorded_call_costs_what_its_provider_said(name):
    checked = 0
    for case, reading in replies("exchanges"):
        if case["provider"] == name and (stated := stated_cost(last_usage(case["body"]))):
            found = charge(URLS[name], reading.model or "", reading, case["kind"])
            assert (float(found.cost_usd), found.source) == (pytest.approx(stated), "provider"), case["id"]
            checked += 1
    assert checked


@pytest.mark.parametrize("name", ["exchanges", "odd"])
def test_no_recorded_reply_breaks_the_pricing_of_any_model(name):
    others = {"openai": "gpt-audio", "anthropic": "claude-sonnet-4-5", "gemini": "gemini-2.5-flash"}
    for case, reading in replies(name):
        kind = case["kind"]
        renamed = Reading(reading.usage, None, reading.estimated, reading.extras, reading.billing)
        as_recorded = charge(URLS.get(case.get("provider"), URLS[kind]), reading.model or "", reading, kind)
        assert (as_recorded.cost_usd or 0) >= 0, case["id"]
        assert charge(URLS[kind], others[kind], renamed, kind).cost_usd >= 0, case["id"]


@pytest.mark.parametrize(
    ("url", "model", "cost"),
    [
        (URLS["groq"], "llama-3.3-70b-versatile", Decimal("0.059")),
        ("https://models.example", "llama-3.3-70b-versatile", None),
        ("https://models.example", "deepseek-r1", None),
        ("http://localhost:11434/v1", "deepseek-r1", None),
        ("https://models.example", "openai/gpt-4o", Decimal("0.25")),
        ("https://mine.openai.azure.com/openai", "my-deployment", None),
    ],
)
def test_an_open_model_is_priced_only_at_a_known_address(url, model, cost):
    assert charge(url, model, Reading(Usage(100_000))).cost_usd == cost
