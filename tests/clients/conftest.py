import shutil
from pathlib import Path

import pytest

from tests.support.clients import client_path, configure_codex, why_unavailable


@pytest.fixture(scope="session")
def real_path():
    if reason := why_unavailable():
        pytest.skip(reason)
    return client_path()


@pytest.fixture
def connect(real_path, connect, tmp_path):
    """In a project folder, with a home of its own above it, and with the real clients on PATH."""
    connect.folder = tmp_path / "project"
    connect.folder.mkdir()
    connect.environment |= {
        "PATH": real_path,
        "CODEX_API_KEY": "made-up-codex-key",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "1",
        "DISABLE_AUTOUPDATER": "1",
        "npm_config_offline": "true",
        "npm_config_update_notifier": "false",
    }
    configure_codex(tmp_path / ".codex", "")
    return connect


@pytest.fixture
def etc(real_path):
    """The namespace's own /etc, where an administrator's settings go."""
    yield Path("/etc")
    for name in ("claude-code", "codex"):
        shutil.rmtree(Path("/etc", name), ignore_errors=True)
