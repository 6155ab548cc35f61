import json
from contextlib import suppress
from urllib.parse import urlsplit

import httpx

from tests.support.calls import send_raw, status_of
from tests.support.replies import Reply, chat, chat_events, chat_usage, json_reply, stream_reply

MARKER = "planted7f3a"


def test_keys_headers_prompts_and_completions_are_kept_nowhere(connect, provider, home):
    replies = [
        json_reply(chat("gpt-4o", chat_usage(), MARKER)),
        stream_reply(chat_events("gpt-4o", None, [MARKER])),
        json_reply({"error": {"message": f"Incorrect API key: {MARKER}"}}, 401),
        Reply(MARKER.encode(), headers={"content-encoding": "gzip", "set-cookie": MARKER}),
        Reply(b"", headers={f"bad header {MARKER}": MARKER, "transfer-encoding": MARKER}),
        Reply(b"", 307, {"location": f"https://127.0.0.1:{provider.port}/{MARKER}"}),
    ]
    answers = iter(replies)
    provider.respond = lambda _: next(answers)
    env = {"OPENAI_API_KEY": MARKER, "OPENAI_BASE_URL": f"{provider.url}/{MARKER}/v1"}
    headers = {"authorization": f"Bearer {MARKER}", "x-api-key": MARKER, "user-agent": MARKER}
    body = {"model": "gpt-4o", "stream": True, "messages": [{"role": "user", "content": MARKER}]}
    with connect.gateway("--allow-model", "gpt-4o", env=env) as run:
        requests = [("chat/completions", json.dumps(body))] * len(replies)
        requests += [("responses", json.dumps({**body, "model": "o9"})), ("responses", MARKER), ("batches", MARKER)]
        for path, content in requests:
            url = f"{run.openai_url}/{path}?key={MARKER}"
            # On the reply that is not HTTP, the gateway hangs up.
            with (
                suppress(httpx.RemoteProtocolError),
                run.http.stream("POST", url, content=content, headers=headers) as reply,
            ):
                list(reply.iter_raw())
        status_of(send_raw(run.openai_url, f"GET {urlsplit(run.openai_url).path} HTTP/1.1", f"no colon {MARKER}"))
    assert run.record["modelCalls"] == len(replies)
    kept = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    assert kept
    assert not any(MARKER.encode() in content for content in kept)
    assert MARKER not in run.stderr + run.stdout + json.dumps(run.record)
