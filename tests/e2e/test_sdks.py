"""The official SDKs as the agent, set up by nothing but the run's environment."""

import json

import pytest

from tests.support.calls import PRICED, charges
from tests.support.command import python

EVERY_OPENAI_ENDPOINT = """
    import openai
    client, hi = openai.OpenAI(), dict(model="gpt-4o", messages=[{"role": "user", "content": "Hi"}])
    print(client.chat.completions.create(**hi).choices[0].message.content)
    print("".join(c.choices[0].delta.content or "" for c in client.chat.completions.create(**hi, stream=True)))
    *_, last = client.chat.completions.create(**hi, stream=True, stream_options={"include_usage": True})
    print(last.usage.total_tokens)
    print(client.completions.create(model="gpt-4o", prompt="Hi").usage.total_tokens)
    print(all(c.choices for c in client.completions.create(model="gpt-4o", prompt="Hi", stream=True)))
    print(client.responses.create(model="gpt-4o", input="Hi").output_text)
    with client.responses.stream(model="gpt-4o", input="Hi") as stream:
        print(stream.get_final_response().output_text)
    print(client.responses.compact(model="gpt-4o", input="Hi").usage.total_tokens)
    print(client.embeddings.create(model="gpt-embed", input="Hi").data[0].embedding)
    client.models.list()
    client.responses.input_tokens.count(model="gpt-4o", input="Hi")
    client.files.create(file=("notes.txt", b"notes"), purpose="user_data")
"""
EVERY_ANTHROPIC_ENDPOINT = """
    import anthropic
    client, hi = anthropic.Anthropic(), dict(model="claude-x", messages=[{"role": "user", "content": "Hi"}])
    print(client.messages.create(**hi, max_tokens=50).content[0].text)
    print(client.beta.messages.create(**hi, max_tokens=50).content[0].text)
    with client.messages.stream(**hi, max_tokens=50) as stream:
        print(stream.get_final_text())
    client.models.list()
    client.messages.count_tokens(**hi)
"""
CALLS = {
    "openai": "openai.OpenAI().chat.completions.create",
    "anthropic": "anthropic.Anthropic().messages.create",
}
HELLO = "Hello there"


def test_every_openai_endpoint_is_metered_and_free_requests_are_not_calls(connect, provider):
    run = connect.run("--max-model-calls", "9", policy=PRICED, command=python(EVERY_OPENAI_ENDPOINT))
    assert run.status == 0, run.stderr
    assert run.stdout.splitlines() == [HELLO, HELLO, "120", "120", "True", HELLO, HELLO, "120", "[0.5, 0.25]"]
    assert charges(run) == [(100, 20, False)] * 8 + [(100, 0, False)]
    assert (run.record["costUsd"], run.record["refusedCalls"], len(provider.requests)) == (1.06, 0, 12)
    assert {request.headers["authorization"] for request in provider.requests} == {"Bearer made-up-openai-key"}


def test_every_anthropic_endpoint_is_metered_and_free_requests_are_not_calls(connect, provider):
    run = connect.run("--max-model-calls", "3", policy=PRICED, command=python(EVERY_ANTHROPIC_ENDPOINT))
    assert run.status == 0, run.stderr
    assert run.stdout.splitlines() == [HELLO] * 3
    assert charges(run) == [(100, 20, False)] * 3
    assert (run.record["costUsd"], run.record["refusedCalls"], len(provider.requests)) == (0.36, 0, 5)


@pytest.mark.parametrize(
    ("sdk", "status", "kind"), [("openai", 400, "invalid_request_error"), ("anthropic", 402, "billing_error")]
)
def test_an_sdk_shows_each_refusal_after_one_request(connect, provider, sdk, status, kind):
    agent = f"""
        import json, {sdk}
        for model, stream in ("banned", False), ("unpriced", True), ("gpt-4o", False), ("gpt-4o", True):
            try:
                {CALLS[sdk]}(model=model, messages=[], max_tokens=50, stream=stream)
            except {sdk}.APIStatusError as error:
                print(json.dumps([error.status_code, error.response.json()["error"]["type"], str(error)]))
    """
    policy = {**PRICED, "maxCostUsd": 0.1, "onLimit": "block", "allowModels": ["gpt-*", "unpriced"]}
    run = connect.run(policy=policy, command=python(agent))
    banned, unpriced, spent = shown = [json.loads(line) for line in run.stdout.splitlines()]
    assert [error[:2] for error in shown] == [[status, kind]] * 3
    assert "banned is not allowed" in banned[2]
    assert "unpriced has no price" in unpriced[2]
    assert "max_cost_usd limit of $0.10" in spent[2]
    assert (run.status, run.record["refusedCalls"], len(provider.requests)) == (0, 3, 1)


@pytest.mark.parametrize(
    ("sdk", "limit", "amount"),
    [
        ("openai", "max_cost_usd", "0.3"),
        ("anthropic", "max_total_tokens", "300"),
        ("openai", "max_input_tokens", "250"),
        ("anthropic", "max_output_tokens", "50"),
        ("openai", "max_model_calls", "3"),
    ],
)
def test_a_runaway_agent_is_stopped_at_its_limit(connect, provider, sdk, limit, amount):
    agent = f"""
        import time, {sdk}
        while True:
            try:
                list({CALLS[sdk]}(model="gpt-4o", messages=[], max_tokens=50, stream=True))
            except {sdk}.APIError:
                time.sleep(0.1)
    """
    run = connect.run("--" + limit.replace("_", "-"), amount, policy=PRICED, command=python(agent))
    assert (run.status, run.record["status"], run.record["errorCode"]) == (124, "canceled", limit)
    assert charges(run) == [(100, 20, False)] * len(provider.requests) == [(100, 20, False)] * 3
    assert limit in run.stderr
