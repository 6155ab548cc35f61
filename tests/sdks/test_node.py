"""The Node SDKs of OpenAI and Anthropic, and the Vercel AI SDK."""

from tests.sdks.addresses import AZURE, AZURE_CHAT, AZURE_KEY, CHAT, GEMINI_STREAM, MESSAGES, RESPONSES
from tests.sdks.libraries import check_cases, run_agent


def test_sdks_work_as_on_the_providers_own_urls_and_show_a_refusal_at_once(tmp_path):
    cases = {
        "openai_chat": (CHAT,),
        "openai_stream": (CHAT,),
        "openai_responses": (RESPONSES,),
        "anthropic": (MESSAGES,),
        "anthropic_stream": (MESSAGES,),
        "vercel_responses": (RESPONSES,),
        "vercel_responses_stream": (RESPONSES,),
        "vercel_chat_stream": (CHAT,),
        "vercel_anthropic": (MESSAGES,),
        "vercel_anthropic_stream": (MESSAGES,),
        "vercel_google": (GEMINI_STREAM,),
    }
    check_cases(tmp_path, "node.mjs", cases)


def test_a_base_url_written_for_the_vercel_sdk_is_kept(tmp_path):
    env = {"ANTHROPIC_BASE_URL": "https://company.test/v1"}
    check_cases(tmp_path, "node.mjs", {"vercel_anthropic": ("company.test/v1/messages",)}, env=env)


def test_azure_calls_go_to_azure_although_the_client_took_openais_variable(tmp_path):
    cases = {
        "azure": (AZURE_CHAT,),
        "azure_entra": (AZURE_CHAT,),
        "azure_responses": ("team.openai.azure.com/openai/responses?api-version=2025-01-01",),
        "openai_chat": (CHAT,),
    }
    outcome = check_cases(tmp_path, "node.mjs", cases, env=AZURE)
    assert outcome.sent("azure")[0]["headers"]["api-key"] == "made-up-azure-key"
    assert outcome.sent("azure_entra")[0]["headers"]["authorization"] == "Bearer made-up-entra-token"


def test_an_azure_key_or_token_with_no_endpoint_goes_nowhere(tmp_path):
    outcome = run_agent(tmp_path, "node.mjs", ["azure", "azure_entra"], env=AZURE_KEY)
    assert all("Set AZURE_OPENAI_ENDPOINT" in allowed for allowed, _ in outcome.results.values())
    assert outcome.requests == []


def test_azures_endpoint_option_fails_aloud(tmp_path):
    outcome = run_agent(tmp_path, "node.mjs", ["azure_endpoint"], env=AZURE)
    assert "baseURL and endpoint are mutually exclusive" in outcome.results["azure_endpoint"][0]
    assert outcome.requests == []


def test_azures_endpoint_option_is_metered_once_openais_variable_is_removed(tmp_path):
    through = ["env", "-u", "OPENAI_BASE_URL"]
    check_cases(tmp_path, "node.mjs", {"azure_endpoint": (AZURE_CHAT,)}, env=AZURE, through=through)
