"""Runs in place of a client that was started inside a run: steers it, then becomes it."""

import signal
import sys
from typing import NoReturn

from connect.core.errors import ConnectError
from connect.process.command import NOT_FOUND, given_environment
from connect.run.clients.gateways import GATEWAYS_VARIABLE, Gateways
from connect.run.clients.recognition import Invocation
from connect.run.clients.steering import steer

_REFUSED = 2


def main(known_gateways: str, client: str, program: str, *arguments: str) -> NoReturn:
    environment = given_environment()
    gateways = Gateways.named_in({GATEWAYS_VARIABLE: known_gateways, **environment})
    invocation = Invocation(client, [program], arguments, environment)
    if invocation.program(gateways) is None:
        _fail(f"{program}: command not found", NOT_FOUND)
    try:
        steered = steer(invocation, gateways)
    except ConnectError as error:
        _fail(str(error), _REFUSED)
    variables = dict(steered.variables)
    if list(steered.arguments) == list(arguments) and "PATH" in environment:
        # A wrapper that looks for the next program of its name finds this shim, which would find the wrapper again.
        variables["PATH"] = gateways.path_without_shims(environment["PATH"])
    invocation.command(steered.arguments, variables, gateways).become(signal.pthread_sigmask(signal.SIG_BLOCK, ()))


def _fail(message: str, status: int) -> NoReturn:
    print(f"connect: {message}", file=sys.stderr)
    sys.exit(status)
