"""LangChain, pydantic-ai, OpenAI Agents, and the clouds' clients in the official Python SDKs."""

from tests.sdks.addresses import AZURE, AZURE_CHAT, CHAT, GEMINI_STREAM, MESSAGES, RESPONSES
from tests.sdks.libraries import HELLO, check_cases

WITH_USAGE = [HELLO, 120]
VERTEX = "us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/anthropic/models"


def test_frameworks_work_as_on_the_providers_own_urls_and_show_a_refusal_at_once(tmp_path):
    cases = {
        "plain_loop": (CHAT,),
        "plain_loop_on_api_base": (CHAT,),
        "anthropic_vertex": (f"{VERTEX}/MODEL:rawPredict",),
        "anthropic_federated": (MESSAGES,),
        "langchain_openai": (CHAT,),
        "langchain_openai_stream": (CHAT, WITH_USAGE),
        "langchain_openai_astream": (CHAT, WITH_USAGE),
        "langchain_responses": (RESPONSES, WITH_USAGE),
        "langchain_anthropic": (MESSAGES,),
        "langchain_anthropic_stream": (MESSAGES,),
        "pydantic_responses": (RESPONSES,),
        "pydantic_chat": (CHAT,),
        "pydantic_anthropic": (MESSAGES,),
        "pydantic_google": (GEMINI_STREAM.replace("/v1/", "/v1beta/"),),
        "agents_responses": (RESPONSES,),
        "agents_chat": (CHAT, WITH_USAGE),
        "agents_websocket": (RESPONSES, WITH_USAGE),
    }
    check_cases(tmp_path, "frameworks.py", cases)


def test_each_rival_variable_keeps_its_own_upstream(tmp_path):
    env = {
        "OPENAI_BASE_URL": "https://standard.test/v1",
        "OPENAI_API_BASE": "https://rival.test/v1",
        "OPENAI_WEBSOCKET_BASE_URL": "wss://socket.test/v1",
        "ANTHROPIC_BASE_URL": "https://standard.test",
        "ANTHROPIC_API_URL": "https://rival.test",
    }
    # Away from OpenAI's own URL neither library asks for usage, so neither is shown it.
    cases = {
        "langchain_openai_stream": ("rival.test/v1/chat/completions", [HELLO, None]),
        "langchain_anthropic": ("rival.test/v1/messages",),
        "agents_chat": ("standard.test/v1/chat/completions", [HELLO, 0]),
        "agents_websocket": ("socket.test/v1/responses", WITH_USAGE),
    }
    check_cases(tmp_path, "frameworks.py", cases, env=env)


def test_azure_clients_reach_azure_beside_those_of_openai(tmp_path):
    cases = {
        "azure": (AZURE_CHAT,),
        "azure_entra": (AZURE_CHAT,),
        "langchain_azure": (AZURE_CHAT, WITH_USAGE),
        "pydantic_azure": (AZURE_CHAT,),
        "langchain_openai": (CHAT,),
    }
    check_cases(tmp_path, "frameworks.py", cases, env=AZURE)
