import shlex

from hypothesis import given, settings
from hypothesis import strategies as st

from connect.tools.shell.plain import parse_plain
from connect.tools.shell.scanner import Scanner
from connect.tools.shell.tables.index import FAMILIES
from tests.tools.shell.grading import graded, labelled, rank

quick = settings(max_examples=300, derandomize=True, deadline=None, database=None)

COMMANDS = [command for command, _ in labelled("commands.txt") + labelled("further_commands.txt")]
PROGRAMS = " ".join(FAMILIES.values()).split()
SYNTAX = [*" \t\n'\"\\`$(){}[]<>|&;#=*~!-,é\r\ufdd0\ud800", "$(", "${", "<<", "((", "[[ ", " ]]", "$'", "\\x", "a", "/"]
KEYWORDS = ["if ", "then ", "fi", "for ", " in ", "do ", "done", "case ", "esac", "function ", "time ", "ls ", "rm "]
WRAPPERS = ["sh -c QUOTED", "sudo bash -lc QUOTED", "eval QUOTED", "timeout 9 env A=1 sh -c QUOTED", "sh <<< QUOTED"]
WRAPPERS += ["find . -exec sh -c QUOTED ';'", "ls | xargs sh -c QUOTED", "printf %s QUOTED | bash"]
JOINS = ["ls; RAW", "RAW\nls", "ls | wc | wc\nRAW", "true && { RAW\n}", "( RAW\n) | cat", 'echo "$( RAW\n)"']
JOINS += ["if true; then RAW\nfi", "echo ${x:-$( RAW\n)}", "cat <( RAW\n)", "case x in x) RAW\n;; esac"]
DATA = ["echo QUOTED", "grep -e QUOTED f", "git commit -m QUOTED", "cat <<'END_'\nRAW\nEND_", "gh pr create -b QUOTED"]
DATA += ["git commit -m \"$(cat <<'END_'\nRAW\nEND_\n)\"", "printf '%s' QUOTED > notes.txt", "git log --grep QUOTED"]

commands = st.sampled_from(COMMANDS)
noise = st.lists(st.sampled_from(SYNTAX + KEYWORDS), max_size=14).map("".join)


def filled(template, text):
    return template.replace("RAW", text) if "RAW" in template else template.replace("QUOTED", shlex.quote(text))


@quick
@given(commands, st.lists(st.sampled_from(WRAPPERS + JOINS), min_size=1, max_size=3))
def test_wrapping_or_joining_never_lowers_a_grade(command, templates):
    wrapped = command
    for template in templates:
        wrapped = filled(template, wrapped)
    assert rank(wrapped) >= rank(command)


@quick
@given(commands | noise, st.sampled_from(DATA))
def test_text_quoted_as_data_never_raises_a_grade(text, template):
    assert rank(filled(template, text)) == rank(filled(template, "x"))


@quick
@given(commands, noise, st.integers(0, 60), st.sampled_from(PROGRAMS))
def test_no_input_crashes(command, text, cut, program):
    for attempt in (text, command[:cut] + text + command[cut:], f"{program} {command[cut:]}", f"{program} {text}"):
        reason = graded(attempt)[1]
        assert reason.isprintable()
        assert len(reason) < 200


@quick
@given(commands | st.lists(st.sampled_from([*" \t'\"{},=*~![]-é\ra", "'a; $b'", '"c d"', *KEYWORDS])).map("".join))
def test_the_fast_path_agrees_with_the_tree(text):
    if (plain := parse_plain(text)) and plain.words:
        [command] = Scanner(text, 0).commands().children
        assert list(map(_characters, command.words)) == list(map(_characters, plain.words))
        assert graded(text) == graded(text + "\n")


def _characters(word):
    return [(part.kind, character) for part in word for character in part.text]
