import re
from pathlib import Path

import pytest

from connect.config.schema import json_schema
from tests.docs.command_reference import command_reference

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "certs/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == command_reference(), "run `make docs`"


def test_every_key_of_a_policy_is_documented():
    page = (ROOT / "docs/policy.md").read_text()
    assert [key for key in _keys(json_schema()) if f"`{key}`" not in page and key != "$schema"] == []


def test_every_example_policy_is_valid(connect, tmp_path):
    examples = [text for page in PAGES for text in re.findall(r"```json\n(.*?)```", page.read_text(), re.DOTALL)]
    assert examples
    for example in examples:
        (tmp_path / "example.json").write_text(example)
        assert connect("policy", "check", "example.json").stderr == ""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def _keys(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", {})
        for value in schema.values():
            yield from _keys(value)
