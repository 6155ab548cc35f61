"""The commands are model-labelled."""

import subprocess
import sys

import pytest

from connect.tools.shell import syntax, tables
from connect.tools.shell.tables.index import FAMILIES
from tests.tools.shell import index
from tests.tools.shell.grading import PROJECT, graded, labelled


@pytest.mark.parametrize(("command", "grade"), labelled("commands.txt") + labelled("further_commands.txt"))
def test_a_command_gets_its_grade(command, grade):
    found, reason = graded(command)
    assert found == grade, reason
    assert "cannot be graded" not in reason or command.startswith((":(", "echo 'unclosed", "if true; then"))


def test_the_reason_names_the_worst_command_without_its_data():
    assert graded("ls && git reset --hard && make")[1] == "`git reset --hard` discards uncommitted changes"
    assert graded(f"psql -c 'DROP TABLE {'x' * 5000}'")[1] == "`psql` is given a DROP statement"


def test_targets_reach_the_caller_as_absolute_paths(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", "/home/me")
    (tmp_path / "policy.json").touch()
    paths = []
    graded(
        f"cd src && cp a ../b 2>/dev/null; tee ~/c '~/d' > $HOME/e; rm {tmp_path}/p*",
        grade_write=lambda path: paths.append(path) or ("mutating", "fine"),
    )
    expected = [f"{PROJECT}/b", "/home/me/e", "/home/me/c", f"{PROJECT}/src/~/d"]
    assert paths == [*expected, f"{tmp_path}/p*", f"{tmp_path}/policy.json"]


@pytest.mark.parametrize(
    ("command", "grade"),
    [
        ("rm  -rf 'build'", "mutating"),
        ("sudo timeout 5 rm -rf build", "mutating"),
        ("rm -rf build; rm -rf src", "destructive"),
        ("make lint", "safe"),
        ("make lint > /etc/x", "destructive"),
        ("X=$(rm -r x) make lint", "destructive"),
        ("LD_PRELOAD=x make lint", "mutating"),
        ("sh -c 'cat .env'", "destructive"),
        ("nice git reset --hard", "safe"),
        ("nice cat .env", "destructive"),
    ],
)
def test_the_policy_regrades_one_command_only(command, grade):
    grades = {"rm -rf build": "mutating", "make lint": "safe", "cat .env": "destructive"}
    grades |= {"nice git reset --hard": "safe", "nice cat .env": "safe"}
    assert graded(command, regrade=grades.get)[0] == grade


@pytest.mark.parametrize(
    "command",
    [
        "echo " + "x" * syntax.MAX_LENGTH,
        "ls;" * (syntax.MAX_COMMANDS + 1),
        "echo " + "$(echo " * 50 + ")" * 50,
        "env " * 100 + "ls",
        "echo " + "{a,b}" * 30,
        "x=aaaa;" + "x=$x$x;" * 40,
        "ls\0",
    ],
    ids=range(7),
)
def test_a_command_past_a_limit_is_destructive(command):
    grade, reason = graded(command)
    assert (grade, "cannot be graded" in reason) == ("destructive", True)


def test_checking_out_a_file_is_told_from_checking_out_a_branch(tmp_path):
    (tmp_path / "NOTES").touch()
    assert graded("git checkout NOTES", cwd=str(tmp_path))[0] == "destructive"
    assert graded("git checkout main", cwd=str(tmp_path))[0] == "mutating"


def test_long_ordinary_commands_are_within_the_limits():
    assert graded(" && ".join(["ls"] * 500))[0] == "safe"
    assert graded("cat > big.txt <<'EOF'\n" + "rm -rf $(x)\n" * 20_000 + "EOF")[0] == "mutating"


@pytest.mark.parametrize(("command", "parsed"), [("git commit -m 'a; b'", False), ("ls | wc -l", True)])
def test_grading_starts_light(command, parsed):
    code = f"""
import sys
from connect.tools.shell import grade_command
grade_command({command!r}, cwd="/", grade_write=None)
print(*sys.modules)
"""
    loaded = set(subprocess.check_output([sys.executable, "-I", "-c", code], text=True).split())
    assert loaded.isdisjoint({"dataclasses", "typing", "pathlib", "inspect", "connect.tools.shell.tables.cloud"})
    assert ("connect.tools.shell.tree" in loaded) == parsed


def test_the_index_is_current_and_names_each_program_once():
    assert (index.FOLDER / "index.py").read_text() == index.source(), "run `python -m tests.tools.shell.index`"
    names = " ".join(FAMILIES.values()).split()
    assert len(names) == len(set(names))


def test_no_pattern_is_empty_by_a_stray_comma():
    for family in FAMILIES:
        for name, program in tables.load(family).items():
            lists = [program.get(key, "") for key in ("safe", "mutating", "rehearsal", "runs")]
            for patterns in [*lists, *program.get("destructive", {}).values(), *program.get("writes", {})]:
                assert not patterns or all(map(str.strip, patterns.split(","))), name
