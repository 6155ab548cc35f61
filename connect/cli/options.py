"""Options that several commands share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from connect.store.home import Home

_HOME = "connect.home"


def _remember_home(context: click.Context, _: click.Parameter, path: str | None) -> None:
    if path is not None:
        context.meta[_HOME] = path


def home_option[F: Callable[..., Any]](command: F) -> F:
    """`--home` is taken before or after a command's name."""
    return click.option(
        "--home",
        metavar="DIR",
        expose_value=False,
        callback=_remember_home,
        help="Keep Connect's state here. Default: CONNECT_HOME, or your configuration directory.",
    )(command)


def chosen_home() -> str | None:
    path: str | None = click.get_current_context().meta.get(_HOME)
    return path


def current_home() -> "Home":
    from connect.store.home import Home

    return Home.locate(chosen_home())


def as_recorded(name: str) -> str:
    """An argument can hold bytes that are not text, which the ledger does not take."""
    return click.format_filename(name)


run_argument = click.argument("reference", metavar="RUN", type=as_recorded)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
