import stat
import sys

import pytest


def test_everything_in_the_home_is_private_and_holds_no_key_or_prompt(connect, home):
    with connect.gateway(umask=0) as run:
        body = {"model": "gpt-4o", "messages": [{"role": "user", "content": "my-prompt"}]}
        run.http.post(f"{run.openai_url}/chat/completions", json=body, headers={"authorization": "Bearer my-key"})
        modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in [home, *home.rglob("*")]}
    assert modes == {(True, 0o700), (False, 0o600)}
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"gpt-4o" in stored
    assert not [secret for secret in (b"my-prompt", b"my-key", b"made-up", b"Hello there") if secret in stored]


def test_the_home_option_overrides_the_variable_wherever_it_is_written(connect, home):
    run = connect.run("--home", "other", command=["true"])
    for arguments in (["--home", "other", "runs"], ["runs", "--home", "other"]):
        assert [listed["id"] for listed in connect.json(*arguments, "--json")] == [run.record["id"]]
    assert connect.json("runs", "show", "last", "--json", "--home", "other") == run.record
    assert not home.exists()


@pytest.mark.parametrize("variable", [None, ""], ids=["unset", "empty"])
def test_the_default_home_is_in_the_users_configuration_directory(connect, variable):
    assert connect("runs", env={"CONNECT_HOME": variable}).returncode == 0
    configuration = "Library/Application Support" if sys.platform == "darwin" else ".config"
    assert (connect.folder / configuration / "connect").is_dir()
