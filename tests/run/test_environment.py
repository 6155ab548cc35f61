import json

import pytest

from connect.gateway.routes import Routes
from connect.run.environment import gateway_variables


@pytest.mark.parametrize(
    ("base_url", "environment", "closed"),
    [
        ("https://models.test", {}, True),
        ("https://models.test", {"ANTHROPIC_API_KEY": "made-up"}, False),
        ("https://models.test", {"ANTHROPIC_BASE_URL": "https://models.test"}, False),
        ("https://models.test", {"ANTHROPIC_PROFILE": "another"}, False),
        ("https://api.anthropic.com/", {}, False),
        (None, {}, False),
    ],
)
def test_a_profiles_credentials_never_go_to_another_server(tmp_path, base_url, environment, closed):
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs/work.json").write_text(json.dumps({"base_url": base_url}))
    (tmp_path / "active_config").write_text("work\n")
    routes = Routes(1)
    gateway_variables({"ANTHROPIC_CONFIG_DIR": str(tmp_path), **environment}, routes)
    assert bool(routes.named("anthropic").closed) is closed
