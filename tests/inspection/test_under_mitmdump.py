import re
import shlex
import subprocess

import httpx

from tests.support.calls import PRICED
from tests.support.flows import read_flows
from tests.support.waiting import wait_until

TEAM_ADDON = "def request(flow):\n    flow.comment = 'Ours.'\n"


def test_a_teams_flows_get_comments_and_streamed_bodies(connect, provider, tmp_path):
    (tmp_path / "team.py").write_text(TEAM_ADDON)
    policy = connect.policy({**PRICED, "maxModelCalls": 1})
    line = connect("addons", "--policy", policy, "--mode", f"reverse:{provider.url}").stdout
    command = [*shlex.split(line), "-s", "team.py", "--listen-port", "0", "-w", "team.flows"]
    environment = {**connect.environment, "PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True) as proxy:
        try:
            address = next(filter(None, (re.search(r"listening at (\S+)\.", each) for each in proxy.stdout)))[1]
            url, body = f"http://{address}/v1/chat/completions", {"model": "gpt-4o", "stream": True}
            replies = [httpx.post(url, json=body, timeout=30) for _ in range(2)]
            wait_until(lambda: b"Refused" in (tmp_path / "team.flows").read_bytes())
        finally:
            proxy.terminate()
    called, refused = read_flows(tmp_path / "team.flows")
    assert called.response.content == replies[0].content
    assert called.comment.startswith("Ours. Call 1: gpt-4o, 120 tokens (100 in, 20 out), $0.12")
    assert refused.comment.startswith("Ours. Refused gpt-4o (max_model_calls)")
