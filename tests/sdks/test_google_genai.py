from tests.sdks.addresses import GEMINI, GEMINI_STREAM
from tests.sdks.libraries import HELLO, check_cases, run_agent

GENERATE = f"{GEMINI}/models/MODEL:generateContent"


def test_every_kind_of_call_is_metered_and_shows_a_refusal_at_once(tmp_path):
    cases = {
        "generate": (GENERATE,),
        "stream": (GEMINI_STREAM,),
        "async_stream": (GEMINI_STREAM,),
        "chat": (GENERATE, HELLO, [(100, 20, False)] * 2),
        "embed": (f"{GEMINI}/models/MODEL:batchEmbedContents", [0.5], [(100, 0, False)]),
        "interact": (f"{GEMINI}/interactions",),
        "interact_stream": (f"{GEMINI}/interactions",),
    }
    outcome = check_cases(tmp_path, "gemini.py", cases)
    assert {seen["headers"]["x-goog-api-key"] for seen in outcome.requests} == {"made-up-gemini-key"}


def test_free_requests_pass_and_what_cannot_be_metered_is_refused(tmp_path):
    outcome = run_agent(tmp_path, "gemini.py", ["count_tokens", "upload", "cache"])
    assert (outcome.results["count_tokens"], outcome.results["upload"]) == ([7, 7], [5, 5])
    assert "can cost money that Connect cannot meter" in outcome.results["cache"][0]
    assert outcome.record["calls"] == []


def test_a_live_session_reaches_the_policy_by_interception(tmp_path):
    # The library makes any base URL a wss:// one, and the gateway speaks no TLS.
    options = {"flags": ["--intercept"], "through": ["env", "-u", "GOOGLE_GEMINI_BASE_URL"]}
    outcome = run_agent(tmp_path, "gemini.py", ["live", "generate"], **options)
    assert "400" in outcome.results["live"][0]
    assert "unmetered_request" in [refusal["code"] for refusal in outcome.record["refusals"]]
    assert outcome.charges("generate") == [(100, 20, False)]
    assert len(outcome.requests) == 1


def test_vertex_mode_is_metered_by_interception(tmp_path):
    project = "europe-west4-aiplatform.googleapis.com/v1beta1/projects/p/locations/europe-west4"
    cases = {"vertex": (f"{project}/publishers/google/models/MODEL:generateContent",)}
    check_cases(tmp_path, "gemini.py", cases, flags=["--intercept"])
