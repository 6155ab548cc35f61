"""Restart the benchmark in a network namespace that has only loopback, with a clean environment.

No peer can then reach a real provider, report telemetry or find a real key.
"""

import fcntl
import os
import resource
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

from . import CHECKOUT, BenchError

OUTER_NAMESPACE = "CONNECT_BENCH_OUTER_NAMESPACE"
SIOCSIFFLAGS = 0x8914
IFF_UP = 0x1
OPEN_FILES = 8192


def entered():
    return OUTER_NAMESPACE in os.environ and os.environ[OUTER_NAMESPACE] != _namespace()


def restart_inside():
    """Replace this process with the same command in a new namespace."""
    if not shutil.which("unshare"):
        raise BenchError("the benchmark needs Linux and util-linux's `unshare`")
    unshare = [shutil.which("unshare"), "--map-root-user", "--net"]
    trial = subprocess.run([*unshare, "true"], capture_output=True, text=True, check=False)
    if trial.returncode:
        raise BenchError(f"cannot make a network namespace ({trial.stderr.strip()}); allow user namespaces")
    environment = {
        "PATH": os.pathsep.join([*_node_directory(), os.defpath]),
        "LANG": "C.UTF-8",
        "PYTHONPATH": str(CHECKOUT),
        OUTER_NAMESPACE: _namespace(),
    }
    os.execve(unshare[0], [*unshare, sys.executable, "-m", __package__, *sys.argv[1:]], environment)


def prepare():
    """Bring loopback up, which a new namespace leaves down, and make room for many sockets."""
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(OPEN_FILES, hard)), hard))


def child_environment(home, **variables):
    return {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "HOME": str(home), **variables}


def _namespace():
    return os.readlink("/proc/self/ns/net")


def _node_directory():
    """Where the real `node` is, since a version manager's shim fails in a clean environment."""
    if not shutil.which("node"):
        return []
    found = subprocess.run(["node", "-p", "process.execPath"], capture_output=True, text=True, check=False)
    return [] if found.returncode else [str(Path(found.stdout.strip()).parent)]
