"""The flags that set a policy's limits. Each has the name of its field in `Policy`."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any, get_args

import click

from connect.core.durations import parse_duration
from connect.core.policy import MAX_AMOUNT, MIN_REPEATS, OnLimit, Policy


class _Parsed(click.ParamType):  # type: ignore[type-arg]
    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value)
        except ValueError as error:
            self.fail(f"{error}.", param, ctx)


def _amount(text: str, expected: str) -> Decimal:
    try:
        if 0 <= (amount := Decimal(text)) <= MAX_AMOUNT:
            return amount
    except ArithmeticError:
        pass
    raise ValueError(f"{text[:40]!r} is not {expected}")


def _count(text: str, least: int = 0) -> int:
    expected = f"a whole number from {least} to 10^15"
    if (amount := _amount(text, expected)) != int(amount) or amount < least:
        raise ValueError(f"{text[:40]!r} is not {expected}")
    return int(amount)


def _pattern(text: str) -> str:
    if not text.strip() or "," in text:
        raise ValueError("give one name or pattern, and repeat the option for more")
    return text.strip()


DURATION = _Parsed("duration", parse_duration)
COUNT = _Parsed("n", _count)
DOLLARS = _Parsed("usd", lambda text: _amount(text, "a number of dollars from 0 to 10^15, such as 5 or 0.25"))

_AMOUNT_OPTIONS = (
    click.option("--max-runtime", type=DURATION, help="Wall-clock limit, such as 90s, 45m or 1h30m."),
    click.option("--max-cost-usd", type=DOLLARS, help="Cost limit. It needs --price-catalog or a policy's prices."),
    click.option("--max-daily-cost-usd", type=DOLLARS, help="Cost limit for each day, across this agent's runs."),
    click.option("--max-total-tokens", type=COUNT, help="Limit on input plus output tokens."),
    click.option("--max-input-tokens", type=COUNT, help="Limit on input tokens, cached ones included."),
    click.option("--max-output-tokens", type=COUNT, help="Limit on output tokens, reasoning included."),
    click.option("--max-model-calls", type=COUNT, help="No more calls than this reach a provider."),
    click.option(
        "--max-repeats",
        type=_Parsed("n", partial(_count, least=MIN_REPEATS)),
        help="Trip when the same tool call, or the same request, comes N times running.",
    ),
    click.option(
        "--price-catalog",
        is_flag=True,
        default=None,
        help="Let cost limits use the provider's reported cost and list prices, after the policy's own.",
    ),
)
_RULE_OPTIONS = (
    click.option(
        "--allow-model",
        "allow_models",
        type=_Parsed("pattern", _pattern),
        multiple=True,
        help="Refuse other models. Repeatable; * is the wildcard.",
    ),
    click.option(
        "--on-limit",
        type=click.Choice(get_args(OnLimit)),
        help="stop (default) ends the command and all it started; pause holds further model calls until "
        "`connect runs resume`; block refuses them.",
    ),
    click.option("--stop-grace", type=DURATION, help="Time between the terminate and the kill. Default: 10s."),
)


def amount_options[F: Callable[..., Any]](command: F) -> F:
    return _with(_AMOUNT_OPTIONS, command)


def limit_options[F: Callable[..., Any]](command: F) -> F:
    return _with((*_AMOUNT_OPTIONS, *_RULE_OPTIONS), command)


def _with[F: Callable[..., Any]](options: tuple[Callable[[F], F], ...], command: F) -> F:
    for option in reversed(options):
        command = option(command)
    return command


def effective_policy(path: str | None, flags: dict[str, Any]) -> Policy:
    policy = Policy()
    if path is not None:
        from connect.config.policy_file import load_policy

        policy = load_policy(path)
    policy = policy.with_flags(flags)
    policy.require_enforceable()
    return policy
