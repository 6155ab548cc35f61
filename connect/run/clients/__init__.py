"""Agents that need more than variables to be led to the gateway."""

from connect.core.policy import Policy
from connect.gateway.routes import Routes
from connect.process.command import Command
from connect.run.scratch import Scratch


def steer_client(
    given: Command, environment: dict[str, str], policy: Policy, routes: Routes, scratch: Scratch
) -> Command:
    """`given` is the command as the user would have run it, and `environment` is what Connect exports to any."""
    return Command(given.arguments, environment)
