"""The figures are tokens times dollars a million, worked out here from each model's listed rates."""

import pytest

from tests.support.calls import PRICE, send_message
from tests.support.gemini import content
from tests.support.replies import chat, chat_usage, json_reply, message, message_events, response, stream_reply

LISTED = ("--price-catalog", "--max-cost-usd", "100")


def priced(run):
    return [(call["costUsd"], call["costSource"]) for call in run.record["calls"]]


def from_the_list(*millionths):
    return [(pytest.approx(each / 1e6), "catalog") for each in millionths]


def test_anthropics_cache_lifetimes_long_context_fast_mode_and_searches_are_priced(connect, provider):
    lifetimes = {"ephemeral_5m_input_tokens": 2000, "ephemeral_1h_input_tokens": 4000}
    cache = {"cache_read_input_tokens": 50_000, "cache_creation_input_tokens": 6000, "cache_creation": lifetimes}
    sonnet, opus = "claude-sonnet-4-5", "claude-opus-4-8"
    cases = [
        (sonnet, {}, 1000 * 3 + 100 * 15),
        (sonnet, cache, 1000 * 3 + 50_000 * 0.3 + 2000 * 3.75 + 4000 * 6 + 100 * 15),
        (sonnet, {"cache_read_input_tokens": 199_000}, 1000 * 3 + 199_000 * 0.3 + 100 * 15),
        (sonnet, {"cache_read_input_tokens": 199_001}, 1000 * 6 + 199_001 * 0.6 + 100 * 22.5),
        (sonnet, {"server_tool_use": {"web_search_requests": 3}}, 1000 * 3 + 100 * 15 + 3 * 10_000),
        (opus, {"speed": "standard", "service_tier": "standard"}, 1000 * 5 + 100 * 25),
        (opus, {"speed": "fast"}, 1000 * 10 + 100 * 50),
    ]
    with connect.gateway(*LISTED) as run:
        for model, extra, _ in cases:
            usage = {"input_tokens": 1000, "output_tokens": 100, **extra}
            for reply in (json_reply(message(model, usage)), stream_reply(message_events(model, usage))):
                provider.respond = lambda _, reply=reply: reply
                assert send_message(run, model).is_success
    assert priced(run) == from_the_list(*(cost for *_, cost in cases for _ in range(2)))
    assert run.record["estimatedCalls"] == 0


def test_openais_tiers_searches_and_audio_and_geminis_thinking_are_priced(connect, provider):
    usage, answer = chat_usage(1000, 100), response("gpt-5", 1000, 100)
    cached = usage | {"prompt_tokens_details": {"cached_tokens": 800}}
    audio = usage | {"prompt_tokens_details": {"audio_tokens": 600}, "completion_tokens_details": {"audio_tokens": 70}}
    searches = [{"type": "web_search_call", "action": {"type": kind}} for kind in ("search", "open_page", "search")]
    cases = [
        (chat("gpt-4o-2024-08-06", cached), 200 * 2.5 + 800 * 1.25 + 100 * 10),
        (chat("gpt-5", usage) | {"service_tier": "flex"}, 1000 * 0.625 + 100 * 5),
        (answer | {"service_tier": "priority"}, 1000 * 2.5 + 100 * 20),
        (answer | {"output": searches}, 1000 * 1.25 + 100 * 10 + 2 * 10_000),
        (answer | {"output": [{"type": "file_search_call"}]}, 1000 * 1.25 + 100 * 10 + 2500),
        (answer | {"tools": [{"type": "web_search"}]}, 1000 * 1.25 + 100 * 10),
        (response("gpt-5.4", 300_000, 100), 300_000 * 5 + 100 * 22.5),
        (chat("gpt-audio", audio), 400 * 2.5 + 600 * 32 + 30 * 10 + 70 * 64),
        (answer | {"service_tier": "unheard-of"}, 1000 * 1.25 + 100 * 10),
    ]
    with connect.gateway(*LISTED) as run:
        provider.respond = lambda _: json_reply(content("gemini-2.5-flash"))
        url = f"{run.exported['GOOGLE_GEMINI_BASE_URL']}/v1beta/models/gemini-2.5-flash:generateContent"
        assert run.http.post(url, json={"contents": []}).is_success
        for document, _ in cases:
            provider.respond = lambda _, document=document: json_reply(document)
            path = "chat/completions" if "choices" in document else "responses"
            assert run.http.post(f"{run.openai_url}/{path}", json={"model": document["model"]}).is_success
    assert priced(run) == from_the_list(100 * 0.3 + 20 * 2.5, *(cost for _, cost in cases))
    assert [call["number"] for call in run.record["calls"] if call["estimated"]] == [len(cases) + 1]


def test_the_policy_outranks_the_provider_and_the_provider_the_list(connect, provider):
    with connect.gateway(policy={"priceCatalog": True, "maxCostUsd": 0.6, "prices": {"gpt-5": PRICE}}) as run:
        assert run.chat().is_success
        provider.respond = lambda request: json_reply(chat(request.json["model"], chat_usage() | {"cost": 0.5}))
        assert [run.chat(model).status_code for model in ("gpt-5", "gpt-4o", "gpt-4o")] == [200, 200, 400]
    assert priced(run) == [(0.00045, "catalog"), (0.12, "policy"), (0.5, "provider")]
    assert run.status == 124


@pytest.mark.parametrize("flag", ["--max-cost-usd", "--max-daily-cost-usd"])
def test_a_cost_limit_with_no_prices_names_the_flag(connect, flag):
    done = connect("run", flag, "1", "--", "echo", "started")
    assert (done.returncode, done.stdout, "--price-catalog" in done.stderr) == (2, "", True)


def test_without_the_flag_a_cost_limit_uses_only_the_policys_prices_and_loads_no_list(connect):
    policy = {"maxCostUsd": 1, "prices": {"gpt-5": PRICE}}
    with (connect.folder / "imports").open("w+") as imports:
        with connect.gateway(policy=policy, env={"PYTHONPROFILEIMPORTTIME": "1"}, stderr=imports) as run:
            assert run.chat("gpt-5").is_success
            assert "--price-catalog" in run.chat("gpt-4o").json()["error"]["message"]
        imports.seek(0)
        imported = imports.read()
    assert ("mitmproxy" in imported, "genai_prices" in imported) == (True, False)


@pytest.mark.parametrize(("model", "charge"), [("deepseek-r1", (None, None)), ("gpt-4o", (0.00045, "catalog"))])
def test_a_run_without_limits_loads_the_list_only_to_report_a_hosted_models_cost(connect, model, charge):
    with (connect.folder / "imports").open("w+") as imports:
        with connect.gateway(env={"PYTHONPROFILEIMPORTTIME": "1"}, stderr=imports) as run:
            assert run.chat(model).is_success
        imports.seek(0)
        assert (priced(run), "genai_prices" in imports.read()) == ([charge], charge[0] is not None)


def test_a_model_that_is_unknown_or_may_be_local_is_refused_under_a_cost_limit(connect, provider):
    with connect.gateway(*LISTED) as run:
        for model in ("gpt-unheard-of", "deepseek-r1", "gpt-oss-120b", "openai/gpt-oss-20b", "llama3.3:70b", ""):
            assert run.chat(model).headers.get("x-connect-refusal") == "model_not_priced", model
        assert provider.requests == []
        # A local server that answers to any name.
        provider.respond = lambda _: json_reply(chat("llama3.3:70b", chat_usage()))
        assert [run.chat("gpt-4o").status_code for _ in range(2)] == [200, 400]
    assert priced(run) == [(None, None)]


def test_a_named_upstream_has_list_prices_only_if_it_names_its_provider(connect, provider):
    upstream = {"url": f"{provider.url}/v1", "kind": "openai"}
    policy = {"upstreams": {"own": upstream, "fast": upstream | {"provider": "groq"}}}
    with connect.gateway(*LISTED, policy=policy) as run:
        for name, model, status in [("OWN", "gpt-4o", 400), ("FAST", "llama-3.3-70b-versatile", 200)]:
            (url,) = (value for key, value in run.exported.items() if key.startswith("CONNECT_") and name in key)
            assert run.http.post(f"{url}/chat/completions", json={"model": model}).status_code == status
    assert priced(run) == from_the_list(100 * 0.59 + 20 * 0.79)
