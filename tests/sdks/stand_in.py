"""Runs a command in a new network namespace, where a proxy on loopback plays every provider at its real address.

`python -m tests.sdks.stand_in COMMAND...` leaves what the providers were sent in `requests.json`.
"""

import json
import os
import socket
import ssl
import subprocess
import sys
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import trustme
from websockets.frames import Opcode
from websockets.server import ServerProtocol

from tests.bench.isolation import prepare
from tests.support.gemini import gemini_reply
from tests.support.provider import Request, _Handler
from tests.support.replies import json_reply, message, response_items, usual_reply


class Providers(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.provider = self
        self.authority = trustme.CA()
        self.requests = []

    def respond(self, request):
        if request.path.endswith(":rawPredict"):
            model = request.path.rpartition("/")[2].partition(":")[0]
            return json_reply(message(model, {"input_tokens": 100, "output_tokens": 20}))
        if request.path == "/v1/oauth/token":
            return json_reply({"access_token": "made-up-login", "token_type": "Bearer", "expires_in": 3600})
        return gemini_reply(request) or usual_reply(request)


class _Tunnel(_Handler):
    def do_CONNECT(self):  # noqa: N802
        self.send_response_only(200)
        self.end_headers()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server.authority.issue_cert(self.path.rpartition(":")[0]).configure_cert(tls)
        self.request = tls.wrap_socket(self.connection, server_side=True)
        self.setup()
        self.close_connection = False

    def do_GET(self):  # noqa: N802
        if "upgrade" not in self.headers:
            self.answer()
            return
        self.close_connection = True
        peer = ServerProtocol()
        head = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        peer.receive_data(self.raw_requestline + f"{head}\r\n".encode())
        peer.send_response(peer.accept(*peer.events_received()))
        while True:
            self.wfile.write(b"".join(peer.data_to_send()))
            if peer.close_expected() or not (data := self.rfile.read1()):
                return
            peer.receive_data(data)
            for frame in peer.events_received():
                if frame.opcode is Opcode.TEXT:
                    self._answer_turn(peer, Request("TURN", self.path, self.headers, frame.data, self.connection))

    def _answer_turn(self, peer, turn):
        self.server.requests.append(turn)
        lane = {"stream_id": turn.json["stream_id"]} if "stream_id" in turn.json else {}
        for item in response_items(turn.json["model"]):
            peer.send_text(json.dumps({**item, **lane}).encode())


def main():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("This runs only in a network namespace that has nothing but loopback.")
    prepare()
    providers = Providers()
    threading.Thread(target=providers.serve_forever, daemon=True).start()
    roots = Path("roots.pem").absolute()
    providers.authority.cert_pem.write_to_path(roots)
    network = {"HTTPS_PROXY": f"http://127.0.0.1:{providers.server_port}", "SSL_CERT_FILE": str(roots)}
    status = subprocess.run(sys.argv[1:], env={**os.environ, **network}, check=False).returncode
    seen = [
        {
            "url": request.headers["host"] + request.path,
            "headers": {name.lower(): value for name, value in request.headers.items()},
            "body": request.body.decode(errors="replace"),
        }
        for request in providers.requests
    ]
    Path("requests.json").write_text(json.dumps(seen))
    sys.exit(status)


if __name__ == "__main__":
    main()
