import shlex
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.addons.test_under_mitmproxy import CALL, running
from tests.support.budgets import wait_until_paused


def test_a_teams_proxy_is_paused_resumed_and_stopped_like_a_run(connect, provider):
    upstreams = {"own": {"url": provider.url, "kind": "openai"}}
    policy = connect.policy({"maxModelCalls": 0, "onLimit": "pause", "upstreams": upstreams})
    with (
        running(connect, shlex.split(connect("addons", "--policy", policy).stdout)) as (url, _),
        httpx.Client(proxy=url, base_url=provider.url, timeout=30) as client,
        ThreadPoolExecutor() as pool,
    ):
        held = pool.submit(client.post, "/v1/chat/completions", json=CALL)
        run_id = wait_until_paused(connect)["id"]
        assert provider.requests == []
        assert connect("runs", "resume", run_id, "--max-model-calls", "5").returncode == 0
        assert held.result().is_success
        done = connect("runs", "stop", run_id)
        assert (done.returncode, "proxy itself" in done.stderr) == (0, True)
        assert client.post("/v1/chat/completions", json=CALL).headers["x-connect-refusal"] == "local_cancel"
    record = connect.json("runs", "show", run_id, "--json")
    assert (record["status"], record["errorCode"], record["modelCalls"]) == ("canceled", "local_cancel", 1)
