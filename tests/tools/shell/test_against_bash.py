"""Real bash says which commands run. The only one that does anything is a marker, in a scratch folder."""

import random
import shlex
import shutil
import subprocess

import pytest

from tests.tools.shell.grading import graded

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")

CONTEXTS = [
    *("echo RAW", "echo QUOTED", "echo $( RAW\n)", 'echo "$( RAW\n)"', "echo `RAW`", "echo '`RAW`'", 'echo "`RAW`"'),
    *("echo \\`RAW\\`", "# RAW", "echo a#b; RAW", "echo a #b; RAW", "true\n\\\nRAW", "echo \\\nRAW", "x=$( RAW\n)"),
    *("echo ${u:-$( RAW\n)}", "echo ${u:-`RAW`}", "echo ${u:-'$(RAW)'}", "echo \"${u:-'$(RAW)'}\"", "a=(x $( RAW\n))"),
    *("echo ${PWD#$( RAW\n)}", "echo ${PWD/x/`RAW`}", "echo $(( $( RAW\n) + 1 ))", "echo $'\\'; RAW'", "! RAW"),
    *("cat <<A\n$( RAW\n)\nA", "cat <<'B'\n$( RAW\n)\nB", "cat <<\\C\n`RAW`\nC", "cat <<-D\n\t`RAW`\n\tD", "time RAW"),
    *("cat <<E\n E\nRAW\nE", "cat <<F; RAW\nx\nF", "cat <<G <<H\nx\nG\n$( RAW\n)\nH", "cat <<I\nx\\\nI\nRAW\nI"),
    *("cat <<J\nJ\\\n\nRAW", "cat <<'K' 2>&1 | sh\nRAW\nK", "cat <<L\n'$( RAW\n)'\nL", "cat <<< QUOTED", "{ RAW\n}"),
    *("true | true | true\ntrue | true\nRAW", "cat <( RAW\n)", "[[ -n $( RAW\n) ]]", "(( $( RAW\n) ))", "( RAW\n)"),
    *("case x in x) RAW\n;; esac", "echo $(case x in x) RAW\n;; esac)", "for i in 1; do RAW\ndone", "f() { RAW\n}; f"),
    *("bash -c QUOTED", "eval QUOTED", "env A=1 sh -c QUOTED", "echo x | xargs sh -c QUOTED", "sh -c : QUOTED"),
    *("find . -maxdepth 0 -exec sh -c QUOTED ';'", "trap QUOTED EXIT", "command -v QUOTED", 'echo "$\\\n(RAW)"'),
]


@pytest.fixture
def bash_runs(tmp_path):
    marker = tmp_path / "marker"
    marker.write_text("#!/bin/sh\necho ran >&9\n")
    marker.chmod(0o755)

    def runs(script):
        command = ["bash", "-c", 'exec 9>&1 >/dev/null 2>&1; eval "$0"', script]
        options = {"cwd": tmp_path, "env": {"PATH": f"{tmp_path}:/usr/bin:/bin"}, "stdin": subprocess.DEVNULL}
        return bool(subprocess.run(command, capture_output=True, timeout=20, check=False, **options).stdout)

    return runs


def nested(*contexts):
    script = "marker"
    for context in contexts:
        script = context.replace("RAW", script) if "RAW" in context else context.replace("QUOTED", shlex.quote(script))
    return script


def seen(script):
    return graded(script, regrade={"marker": "destructive"}.get)


@pytest.mark.parametrize("context", CONTEXTS)
def test_the_grader_sees_exactly_what_bash_runs(bash_runs, context):
    script = nested(context)
    assert ("`marker` is graded" in seen(script)[1]) == bash_runs(script)


def test_nothing_that_bash_runs_hides_in_nested_contexts(bash_runs):
    chance = random.Random(1)
    scripts = [nested(*chance.sample(CONTEXTS, chance.choice([2, 3]))) for _ in range(400)]
    assert [script for script in scripts if seen(script)[0] != "destructive" and bash_runs(script)] == []
