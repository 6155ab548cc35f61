"""Gemini's requests and replies."""

import json

import pytest

from connect.core.usage import Usage
from connect.gateway.endpoints import classify
from connect.gateway.openai import ChatReader
from connect.gateway.providers import Providers
from connect.gateway.request import read_request
from tests.support.gemini import INTERACTION_USAGE, USAGE, content, content_chunks, interaction, interaction_events
from tests.support.replies import event
from tests.support.wire import ESTIMATED_INPUT, meter, pieces

MODEL = "/v1beta/models/gemini-x"
GENERATE, STREAM, INTERACTIONS = f"{MODEL}:generateContent", f"{MODEL}:streamGenerateContent", "/v1beta/interactions"


def read(path, body, size=4096, **options):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    reading, delivered = meter(path, pieces(body, size), kind="gemini", **options)
    assert delivered == body
    return reading


def exact(reading):
    assert not reading.estimated
    return reading.usage


def test_thoughts_are_output_and_tool_results_and_the_cache_are_input():
    usage = {**USAGE, "toolUsePromptTokenCount": 30, "cachedContentTokenCount": 60}
    assert exact(read(GENERATE, content("gemini-x", usage))) == Usage(130, 20, 60)


def test_each_search_query_counts():
    grounded = content("gemini-x", groundingMetadata={"webSearchQueries": ["one", "", "two"]})
    assert exact(read(GENERATE, grounded)).web_searches == 2


def test_a_blocked_prompt_costs_its_input():
    blocked = {"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {"promptTokenCount": 100}}
    assert exact(read(GENERATE, blocked)) == Usage(100, 0)


@pytest.mark.parametrize("size", [1, 7, 4096])
@pytest.mark.parametrize(
    ("path", "body"),
    [
        (STREAM, content_chunks("gemini-x")),
        (STREAM, b"".join(map(event, content_chunks("gemini-x"))).replace(b"\n", b"\r\n")),
        (INTERACTIONS, interaction("gemini-x")),
        (INTERACTIONS, b"".join(interaction_events("gemini-x"))),
    ],
    ids=["array", "events", "interaction", "interaction events"],
)
def test_the_last_count_is_the_usage_however_the_reply_is_split(path, body, size):
    reading = read(path, body, size)
    assert (exact(reading), reading.model) == (Usage(100, 20), "gemini-x")


@pytest.mark.parametrize(
    ("path", "events", "prompt"),
    [
        (STREAM, [event(content_chunks("gemini-x")[0])], 100),
        (INTERACTIONS, interaction_events("gemini-x")[:3], ESTIMATED_INPUT),
    ],
)
def test_a_stream_that_is_cut_off_is_estimated(path, events, prompt):
    reading = read(path, b"".join(events), whole=False)
    assert (reading.estimated, reading.usage.input_tokens) == (True, prompt)
    assert reading.usage.output_tokens > 0


def test_an_interaction_counts_its_cache_tools_and_searches():
    tools = [{"type": "google_search", "count": 2}, {"type": "retrieval", "count": 9}]
    usage = {**INTERACTION_USAGE, "total_cached_tokens": 60, "total_tool_use_tokens": 30, "grounding_tool_count": tools}
    assert exact(read(INTERACTIONS, interaction("gemini-x", usage))) == Usage(130, 20, 60, web_searches=2)


@pytest.mark.parametrize("method", ["embedContent", "batchEmbedContents"])
def test_an_embedding_costs_its_input_which_is_estimated_if_not_reported(method):
    vectors = {"embeddings": [{"values": [0.5]}]}
    assert exact(read(f"{MODEL}:{method}", {**vectors, "usageMetadata": {"promptTokenCount": 9}})) == Usage(9, 0)
    silent = read(f"{MODEL}:{method}", vectors)
    assert (silent.estimated, silent.usage) == (True, Usage(ESTIMATED_INPUT, 0))


def test_the_model_is_the_one_in_the_path():
    body = {"model": "other", "generationConfig": {"maxOutputTokens": 50, "candidateCount": 2}}
    request = read_request(STREAM, json.dumps(body).encode(), "", has_advisors=False)
    assert (request.model, request.streams, request.output_cap) == ("gemini-x", True, 100)


@pytest.mark.parametrize(
    ("path", "free"),
    [
        (f"{MODEL}:countTokens", True),
        (f"{MODEL}:computeTokens", True),
        ("/upload/v1beta/files?upload_id=1", True),
        (f"{INTERACTIONS}/i1/cancel", True),
        (f"{MODEL}:batchGenerateContent", False),
        (f"{MODEL}:asyncBatchEmbedContent", False),
        (f"{MODEL}:predict", False),
        ("/v1beta/cachedContents", False),
    ],
)
def test_other_requests_are_free_or_cannot_be_metered(path, free):
    endpoint = classify("POST", path, "gemini")
    assert (endpoint.reader, endpoint.free) == (None, free)


def test_the_openai_compatible_path_is_read_and_refused_in_openais_shape():
    endpoint = classify("POST", "/v1beta/openai/chat/completions", "gemini")
    assert (endpoint.reader, endpoint.kind) == (ChatReader, "openai")


def test_another_servers_interactions_are_not_model_calls():
    assert classify("POST", "/api/interactions", "openai").reader is None


def test_vertexs_regions_are_known_and_the_rest_of_google_is_not():
    providers = Providers({})
    assert providers.at("us-central1-aiplatform.googleapis.com", 443)
    assert not providers.at("oauth2.googleapis.com", 443)
