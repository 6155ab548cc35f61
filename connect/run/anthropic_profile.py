"""Anthropic's SDKs can take their server from a profile on disk, which an exported base URL would override."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path


def profile_url(environment: Mapping[str, str]) -> str | None:
    """The `base_url` of the profile that a client given no key would use."""
    if environment.get("ANTHROPIC_API_KEY") or environment.get("ANTHROPIC_AUTH_TOKEN"):
        return None
    folder = Path(environment.get("ANTHROPIC_CONFIG_DIR") or Path(environment.get("HOME", "/"), ".config", "anthropic"))
    active = ""
    with suppress(OSError, ValueError):
        active = (folder / "active_config").read_text(encoding="utf-8").strip()
    name = environment.get("ANTHROPIC_PROFILE") or active or "default"
    # A profile that cannot be read is the SDK's to complain of.
    with suppress(OSError, ValueError, AttributeError):
        url: str = json.loads((folder / "configs" / f"{name}.json").read_bytes()).get("base_url").strip()
        return url or None
    return None
