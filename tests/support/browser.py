"""Headless Chromium, driven over WebDriver."""

import base64
import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import httpx
import pytest

from tests.support.waiting import wait_until

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1600,800"
)
_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


class Browser:
    def __init__(self, http, session):
        self._http, self._session = http, session

    def open(self, url):
        self._send("url", url=url)

    def run(self, script):
        return self._send("execute/sync", script=script, args=[])

    def wait_for_text(self, text):
        wait_until(lambda: text in self.run("return document.body.innerText"), 20)
        return self.run("return document.body.innerText")

    def screenshot(self):
        return base64.b64decode(self._http.get(f"{self._session}/screenshot").json()["value"])

    def _send(self, command, **body):
        return self._http.post(f"{self._session}/{command}", json=body).raise_for_status().json()["value"]


@contextmanager
def chromium(folder):
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("needs chromium and chromedriver")
    flags = [*_FLAGS.split(), _LOOPBACK_ONLY, f"--user-data-dir={folder}", *["--no-sandbox"] * (os.geteuid() == 0)]
    wanted = {"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"binary": binary, "args": flags}}}}
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    with subprocess.Popen([driver, "--port=0"], stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            port = next(filter(None, (re.search(r"successfully on port (\d+)", line) for line in process.stdout)))[1]
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as http:
                session = "/session/" + http.post("/session", json=wanted).json()["value"]["sessionId"]
                try:
                    yield Browser(http, session)
                finally:
                    http.delete(session)
        finally:
            process.terminate()
