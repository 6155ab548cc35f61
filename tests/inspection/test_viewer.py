import os
import signal
import ssl
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
import pytest
import trustme

from tests.support.browser import chromium
from tests.support.calls import PRICED, open_stream, send_message
from tests.support.flows import read_flows, tool_call_events, viewer_url
from tests.support.provider import Provider
from tests.support.replies import stream_reply
from tests.support.waiting import wait_until

MAX_FLOWS = 2000


@contextmanager
def logged_in(url):
    with httpx.Client(base_url=url.partition("?")[0], timeout=30) as http:
        http.get(url).raise_for_status()
        yield http


def viewer_process(run):
    children = psutil.Process(run.process.pid).children
    return wait_until(lambda: [each for each in children() if "connect.run.inspection.viewer" in each.cmdline()])[0]


def test_a_call_is_shown_while_it_runs_and_then_with_its_comment(connect, provider):
    release = threading.Event()

    def events():
        release.wait(30)
        yield from tool_call_events()

    provider.respond = lambda _: stream_reply(events())
    with connect.gateway("--inspect") as run, logged_in(viewer_url(run)) as viewer:
        run.http.headers["authorization"] = "Bearer hidden"
        with open_stream(run, f"{run.openai_url}/chat/completions") as reply:
            [flow] = wait_until(lambda: viewer.get("/flows").json())
            assert ["authorization", "REDACTED"] in flow["request"]["headers"]
            release.set()
            reply.read()
        wait_until(lambda: viewer.get("/flows").json()[0]["comment"].startswith("Call 1: gpt-4o"))
        assert "get_weather (call_1)" in viewer.get(f"/flows/{flow['id']}/response/content/auto").json()["text"]
        process = viewer_process(run)
    assert not process.is_running()
    assert not (connect.folder / ".mitmproxy").exists()


def test_a_call_over_tls_goes_to_both_the_viewer_and_the_file(connect, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "roots.pem")
    with Provider(tls) as secure:
        env = {"OPENAI_BASE_URL": f"{secure.url}/v1", "SSL_CERT_FILE": str(tmp_path / "roots.pem")}
        with connect.gateway("--inspect", "--save-flows", "f", env=env) as run, logged_in(viewer_url(run)) as viewer:
            run.chat()
            wait_until(lambda: any(each["server_conn"]["cert"] for each in viewer.get("/flows").json()))
    [flow] = read_flows(tmp_path / "f")
    assert (flow.request.url, flow.response.status_code) == (f"{secure.url}/v1/chat/completions", 200)


def test_the_viewer_needs_its_token_and_changes_nothing(connect, provider):
    config = connect.folder / ".mitmproxy" / "config.yaml"
    config.parent.mkdir()
    config.write_text("view_filter: '~d nowhere'\n")
    with connect.gateway("--inspect") as run, logged_in(viewer_url(run)) as viewer:
        run.chat()
        [flow] = wait_until(lambda: viewer.get("/flows").json())
        assert httpx.get(viewer.base_url.join("/flows")).status_code == 403
        changes = [
            viewer.put("/options", json={"view_order": "size"}),
            viewer.post(f"/flows/{flow['id']}/replay"),
            viewer.post("/commands/view.clear"),
            viewer.post("/flows/dump"),
            viewer.delete(f"/flows/{flow['id']}"),
            viewer.get("/processes"),
        ]
        assert {reply.text for reply in changes} == {"Connect's viewer is read-only."}
        assert viewer.get("/commands").json() == {}
        listening = [each.laddr for each in viewer_process(run).net_connections() if each.status == "LISTEN"]
        assert listening == [("127.0.0.1", viewer.base_url.port)]
    assert len(provider.requests) == 1
    assert list(config.parent.iterdir()) == [config]


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL])
def test_a_frozen_or_dead_viewer_is_not_in_the_way(connect, number):
    with connect.gateway("--inspect") as run:
        viewer_process(run).send_signal(number)
        assert [run.chat(user="x" * 2**20).status_code for _ in range(3)] == [200] * 3
    assert run.status == 0
    assert ("ended before the run did" in run.stderr) == (number == signal.SIGKILL)


def test_the_viewer_ends_when_the_supervisor_is_killed(connect):
    with connect.gateway("--inspect") as run:
        process = viewer_process(run)
        run.process.kill()
    wait_until(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE)


def test_the_oldest_flows_make_room_for_new_ones(connect):
    with connect.gateway("--inspect") as run, logged_in(viewer_url(run)) as viewer:
        for number in range(MAX_FLOWS + 1):
            run.http.get(f"{run.openai_url}/models/{number}")
        wait_until(lambda: viewer.get("/flows").json()[-1]["request"]["path"] == f"/v1/models/{MAX_FLOWS}")
        assert viewer.get("/flows").json()[0]["request"]["path"] == "/v1/models/1"


def test_a_browser_shows_the_comments_and_the_assembled_reply(connect, provider, tmp_path):
    """Set SCREENSHOT=docs/inspect.png to take the manual's picture again."""
    policy = {**PRICED, "maxModelCalls": 2, "onLimit": "block"}
    with chromium(tmp_path / "browser") as browser, connect.gateway("--inspect", policy=policy) as run:
        url = viewer_url(run)
        browser.open(url)
        send_message(run, "claude-sonnet-4-5", stream=True)
        provider.respond = lambda _: stream_reply(tool_call_events())
        run.chat(stream=True)
        run.chat()
        assert "Call 2: gpt-4o, 120 tokens" in browser.wait_for_text("Refused gpt-4o")
        browser.run("document.querySelectorAll('.flow-table td.col-path')[1].click()")
        browser.wait_for_text("Timing")
        browser.run("[...document.querySelectorAll('.flow-detail nav a')].find(a => a.text == 'Response').click()")
        shown = browser.wait_for_text("[tool call] get_weather")
        assert "I will look up the weather." in shown
        assert '"city": "Oslo"' in shown
        if path := os.environ.get("SCREENSHOT"):
            browser.run("document.styleSheets[0].insertRule('.col-comment { width: 410px !important }')")
            Path(path).write_bytes(browser.screenshot())
