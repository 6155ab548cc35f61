"""The least that a gate in Python can do: pass on whole lines. With --parse, it also reads each one as JSON."""

import json
import subprocess
import sys
import threading


def relay(source, sink, parse):
    with sink:
        for line in source:
            if parse:
                json.loads(line)
            sink.write(line)
            sink.flush()


parse = sys.argv[1] == "--parse"
with subprocess.Popen(sys.argv[1 + parse :], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=65_536) as server:
    threading.Thread(target=relay, args=(sys.stdin.buffer, server.stdin, parse)).start()
    relay(server.stdout, sys.stdout.buffer, parse)
