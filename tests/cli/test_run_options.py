import pytest

from tests.support.policies import EVERY_KEY


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--max-runtime", "45"], "give it a unit"),
        (["--max-cost-usd", "-1"], "--max-cost-usd"),
        (["--max-cost-usd", "nan"], "not a number of dollars"),
        (["--max-cost-usd", "5"], '--policy: {"prices"'),
        (["--max-total-tokens", "2,000"], "not a whole number"),
        (["--max-model-calls", "1.5"], "not a whole number"),
        (["--max-cost", "5"], "--max-cost-usd"),
        (["--allow-model", "a,b"], "repeat the option"),
        (["--on-limit", "warn"], "'stop', 'pause', 'block'"),
        (["--agent", " "], "--agent"),
        (["--policy", "missing.json"], "Cannot read missing.json"),
        (["--policy", "a.json", "--policy", "b.json"], "give one policy file"),
        (["--summary", "missing/summary.json"], "does not exist"),
        (["--summary", "."], "is a folder"),
        (["--summary", "out", "--output", "./out"], "would overwrite"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_bad_option_exits_2_before_anything_starts(connect, home, flags, message):
    done = connect("run", *flags, "--", "echo", "started")
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not home.exists()


def test_a_run_needs_a_command(connect):
    done = connect("run", "--")
    assert done.returncode == 2
    assert "COMMAND" in done.stderr


def test_a_bad_policy_stops_the_run_before_it_starts(connect):
    run = connect.run(command=["echo", "started"], policy={"maxCostUSD": 5, "\x1b[2J": 1})
    assert (run.status, run.stdout) == (2, "")
    assert "Did you mean maxCostUsd?" in run.stderr
    assert "\x1b" not in run.stderr


def test_a_bad_base_url_is_named_and_not_repeated(connect):
    run = connect.run(command=["echo", "started"], env={"ANTHROPIC_BASE_URL": "me:hunter2@localhost"})
    assert (run.status, run.stdout) == (2, "")
    assert "ANTHROPIC_BASE_URL must be" in run.stderr
    assert "hunter2" not in run.stderr


def test_options_after_the_commands_name_are_the_commands(connect):
    done = connect("run", "-q", "echo", "--agent", "x", "--help")
    assert (done.returncode, done.stdout, done.stderr) == (0, "--agent x --help\n", "")


def test_a_flag_overrides_a_value_and_adds_to_a_list_and_gateway_switches_nothing_off(connect):
    flags = ["--gateway", "--max-model-calls", "2", "--allow-model", "b"]
    with connect.gateway(*flags, policy={"maxModelCalls": 1, "allowModels": ["a"], "onLimit": "block"}) as run:
        assert [run.chat(model).is_success for model in "cabb"] == [False, True, True, False]
    assert (run.status, run.record["modelCalls"], run.record["refusedCalls"]) == (0, 2, 2)


def test_every_limit_flag_overrides_its_camel_case_key(connect):
    flags = {
        "--max-runtime": ("maxRuntime", "1h30m"),
        "--max-cost-usd": ("maxCostUsd", 0.25),
        "--max-total-tokens": ("maxTotalTokens", 0),
        "--max-input-tokens": ("maxInputTokens", 2),
        "--max-output-tokens": ("maxOutputTokens", 3),
        "--max-model-calls": ("maxModelCalls", 4),
        "--max-daily-cost-usd": ("maxDailyCostUsd", 1.5),
        "--max-repeats": ("maxRepeats", 2),
        "--on-limit": ("onLimit", "stop"),
        "--stop-grace": ("stopGrace", "0s"),
    }
    arguments = [f"{flag}={value}" for flag, (_, value) in flags.items()]
    effective = connect.json("policy", "check", connect.policy(EVERY_KEY), *arguments)
    assert effective == EVERY_KEY | dict(flags.values())
