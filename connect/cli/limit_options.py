"""The flags that set a policy's limits. Each has the name of its field in `Policy`."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, get_args

import click

from connect.core.durations import parse_duration
from connect.core.policy import MAX_AMOUNT, OnLimit, Policy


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


def _count(text: str) -> int:
    expected = "a whole number from 0 to 10^15, such as 2000000 or 2e6"
    if (amount := _amount(text, expected)) != int(amount):
        raise ValueError(f"{text[:40]!r} is not {expected}")
    return int(amount)


def _pattern(text: str) -> str:
    if not text.strip() or "," in text:
        raise ValueError("give one name or pattern, and repeat the option for more")
    return text.strip()


DURATION = _Parsed("duration", parse_duration)
COUNT = _Parsed("n", _count)
DOLLARS = _Parsed("usd", lambda text: _amount(text, "a number of dollars from 0 to 10^15, such as 5 or 0.25"))

_OPTIONS = (
    click.option("--max-runtime", type=DURATION, help="Wall-clock limit, such as 90s, 45m or 1h30m."),
    click.option("--max-cost-usd", type=DOLLARS, help="Cost limit, at the policy's prices."),
    click.option("--max-total-tokens", type=COUNT, help="Limit on input plus output tokens."),
    click.option("--max-input-tokens", type=COUNT, help="Limit on input tokens, cached ones included."),
    click.option("--max-output-tokens", type=COUNT, help="Limit on output tokens, reasoning included."),
    click.option("--max-model-calls", type=COUNT, help="No more calls than this reach a provider."),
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
        help="stop (default) ends the command and all it started; block only refuses further model calls.",
    ),
    click.option("--stop-grace", type=DURATION, help="Time between the terminate and the kill. Default: 10s."),
)


def limit_options[F: Callable[..., Any]](command: F) -> F:
    for option in reversed(_OPTIONS):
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
