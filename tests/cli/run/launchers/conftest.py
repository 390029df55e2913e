from functools import partial

import pytest

from foldline.cli.run.launchers import claude_code, codex, qwen_code
from tests.cli.run.launchers.launching import launched


@pytest.fixture
def launching(tmp_path, monkeypatch):
    """The machine's own settings for all users are replaced by those in `etc/`."""
    monkeypatch.setattr(claude_code, "MANAGED_FOLDER", tmp_path / "etc")
    monkeypatch.setattr(qwen_code, "SYSTEM_FOLDER", tmp_path / "etc")
    monkeypatch.setattr(codex, "SYSTEM_CONFIG", tmp_path / "etc/config.toml")
    return partial(launched, tmp_path)
