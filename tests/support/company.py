"""A company's network, on loopback: a private certificate authority and a forward proxy."""

import select
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import trustme


class PrivateAuthority:
    def __init__(self, folder):
        self._authority = trustme.CA()
        self.file = str(folder / "company-ca.pem")
        self._authority.cert_pem.write_to_path(self.file)

    def server_context(self, *names):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._authority.issue_cert(*names).configure_cert(context)
        return context


@contextmanager
def company_proxy(ports, authorization=None):
    """`ports` maps each `host:port` that it may be asked for to a port on loopback. It goes nowhere else."""
    proxy = SimpleNamespace(asked=[])

    class Handler(StreamRequestHandler):
        rbufsize = 0

        def handle(self):
            head = list(iter(lambda: self.rfile.readline().rstrip(), b""))
            method, target, _ = head[0].decode().split()
            proxy.asked.append(f"{method} {target}")
            if authorization and f"proxy-authorization: {authorization}".lower().encode() not in map(bytes.lower, head):
                self.wfile.write(b"HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n")
                return
            port = ports[target if method == "CONNECT" else urlsplit(target).netloc]
            with socket.create_connection(("127.0.0.1", port)) as onward:
                if method == "CONNECT":
                    self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    onward.sendall(b"\r\n".join([*head, b"", b""]))
                _relay(self.connection, onward)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        proxy.address = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield proxy
        server.shutdown()


def _relay(one, other):
    with suppress(OSError):
        while data := (source := select.select([one, other], [], [])[0][0]).recv(65536):
            (other if source is one else one).sendall(data)
