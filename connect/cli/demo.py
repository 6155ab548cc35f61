import os

import click

from connect.cli.options import chosen_home, home_option
from connect.core.errors import ConnectError


@click.command()
@home_option
def demo() -> None:
    """Watch a runaway agent get stopped at its cost limit. Needs no key and no network.

    Its made-up spending stays out of your history, unless you name a home.
    """
    from connect.demo.show import show_demo
    from connect.run.plan import LIMIT_EXIT_STATUS
    from connect.store.home import HOME_VARIABLE

    status = show_demo(chosen_home() or os.environ.get(HOME_VARIABLE))
    if status != LIMIT_EXIT_STATUS:
        raise ConnectError(f"The demo's run should have been stopped by its limit, but exited with {status}.")
    click.echo("\nThe run exited with 124: stopped at its limit. Now try your own agent:", err=True)
    click.echo("  connect run --max-total-tokens 200000 --max-runtime 30m -- python agent.py", err=True)
