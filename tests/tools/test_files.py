import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from connect.tools import Runtime, file_tools


@pytest.fixture
def root(tmp_path):
    """With a neighbour whose name starts like its own, and every kind of link to it."""
    root, outside = tmp_path / "root", tmp_path / "root-other"
    files = {"a.py": "one\nneedle\n", "src/[id]/b.ts": "Needle\n", ".git/c.py": "needle", "blob": "needle\0"}
    for path, text in {**files, "../root-other/secret.py": "needle secret"}.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    links = {"out": outside, "leak.py": outside / "secret.py", "dangling": outside / "new", "loop": "loop", "in": "src"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    return root


def use(root, name, limits=None, **arguments):
    return Runtime(file_tools(root, **(limits or {}))).invoke_sync(name, arguments)


@pytest.mark.parametrize("path", ["../root-other/secret.py", "leak.py", "out/secret.py", "dangling", "out/new/deep"])
def test_no_tool_leaves_its_roots(root, path):
    for name, more in [
        ("read", {}),
        ("write", {"content": "x"}),
        ("glob", {"pattern": "*"}),
        ("grep", {"pattern": "."}),
    ]:
        assert "outside the folders" in use(root, name, path=path, **more).text


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["..", "out", "in", "loop", "new", "leak.py", "secret.py", "root-other"]), max_size=4))
def test_no_path_reads_or_changes_what_is_outside(root, steps):
    outside = root.with_name("root-other")
    assert "needle secret" not in use(root, "read", path="/".join(steps)).text
    assert use(root, "write", path="/".join(steps), content="x").code in (None, "tool_error")
    assert sorted(root.parent.iterdir()) == [root, outside]
    assert [path.read_text() for path in outside.iterdir()] == ["needle secret"]


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("**/*.{py,ts}", "a.py\nsrc/[id]/b.ts"),
        ("*/secret.py", "[No matches]"),
        ("src/[id]/*", "src/[id]/b.ts"),
        ("src/**", "src/[id]/\nsrc/[id]/b.ts"),
        (".git/*", ".git/c.py"),
    ],
)
def test_glob_lists_only_what_is_inside(root, pattern, found):
    assert use(root, "glob", pattern=pattern).text == found


def test_a_pattern_is_confined_like_a_path(root):
    assert use(root, "glob", pattern=f"{root}/*.py").text == "a.py"
    assert "outside the folders" in use(root, "glob", pattern="../*/*").text


def test_grep_searches_only_text_files_that_are_inside(root):
    assert use(root, "grep", pattern="needle", ignore_case=True).text == "a.py:2:needle\nsrc/[id]/b.ts:1:Needle"
    assert use(root, "grep", pattern="eedle", glob="*.ts").text == "src/[id]/b.ts:1:Needle"
    assert use(root, "grep", pattern="one$", path="a.py").text == "a.py:1:one"
    assert "not a valid regular expression" in use(root, "grep", pattern="(").text


def test_a_search_is_bounded_in_output_and_time(root):
    (root / "long").write_text(("a" * 5000 + "!\n") * 100)
    text = use(root, "grep", {"max_bytes": 1000}, pattern="!").text
    assert (len(text) < 1100, text.count("a!"), text.endswith("Narrow the search]")) == (True, 3, True)
    assert use(root, "grep", {"timeout": 0.5}, pattern="(a+)+$").code == "timeout"


def test_read_pages_through_a_file(root):
    (root / "text").write_text("1\n2\n3\n" + "x" * 50 + "\n5")
    pages = [use(root, "read", {"max_bytes": 8}, path="text", offset=n, limit=2).text for n in (1, 3, 4, 5, 10**15)]
    assert pages == [
        "1\n2\n[There is more. Continue with offset=3]",
        "3\n[There is more. Continue with offset=4]",
        "xxxxxxxx\n[Line 4 is cut short. Continue with offset=5]",
        "5",
        f"[The file ends before line {10**15}]",
    ]


@pytest.mark.parametrize(
    ("path", "words"),
    [("pipe", "not a regular"), (".", "a folder"), ("blob", "not a text"), ("no", "No such"), ("\0", "not a valid")],
)
def test_read_says_why_it_cannot(root, path, words):
    assert words in use(root, "read", path=path).text


def test_write_makes_folders_keeps_permissions_and_spares_a_hard_link(root):
    assert use(root, "write", path="in/new/é.txt", content="é\r\n").text == "Wrote 4 bytes to in/new/é.txt."
    assert (root / "src/new/é.txt").read_bytes() == "é\r\n".encode()
    (root / "hard").hardlink_to(root / "out/secret.py")
    (root / "hard").chmod(0o750)
    use(root, "write", path="hard", content="new")
    assert ((root / "hard").read_text(), (root / "hard").stat().st_mode & 0o777) == ("new", 0o750)
    assert (root / "out/secret.py").read_text() == "needle secret"


def test_a_second_root_can_be_reached_through_a_link(root):
    runtime = Runtime(file_tools(root, root / "out"))
    assert runtime.invoke_sync("read", {"path": "leak.py"}).text == "needle secret"
