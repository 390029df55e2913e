import json

import pytest

from foldline.core.errors import InputError
from tests.cli.run.launchers.launching import FIRST, OTHER, OWN, json_in

CONFIG = f"""
model_provider = "own"
model_providers.own.base_url = "{OWN}"
model_providers.other.base_url = "{OTHER}"
"""
FILES = {".codex/config.toml": CONFIG, ".codex/work.config.toml": 'model_provider = "other"'}
CATALOGUE = {"models": [{"slug": "gpt", "context_window": 272_000, "max_context_window": 272_000}]}


@pytest.mark.parametrize(
    ("status", "upstream"),
    [
        ("Logged in using ChatGPT", "https://chatgpt.com/backend-api/codex"),
        ("Logged in using an API key", "https://api.openai.com/v1"),
    ],
)
def test_the_login_decides_the_provider(launching, status, upstream):
    launch = launching("codex", {"OPENAI_BASE_URL": OTHER}, answers={"login status": status}, takes_over=False)
    assert launch == ([upstream], ["-c", f'openai_base_url="{FIRST}/v1"'], {})


def test_exec_prefers_its_key_to_the_login(launching):
    answers = {"login status": "Logged in using ChatGPT"}
    launch = launching("codex exec hi", {"CODEX_API_KEY": "k"}, answers=answers, takes_over=False)
    assert launch.upstreams == ["https://api.openai.com/v1"]


@pytest.mark.parametrize(
    ("flags", "provider", "upstream"),
    [
        ("", "own", OWN),
        ("-p work", "other", OTHER),
        ("-p work -c model_provider=own", "own", OWN),
        (f'--config=model_providers.own.base_url="{OTHER}"', "own", OTHER),
    ],
)
def test_a_configured_provider_keeps_its_name(launching, flags, provider, upstream):
    upstreams, arguments, _ = launching(f"codex {flags}", files=FILES, takes_over=False)
    assert (upstreams, arguments[-1]) == ([upstream], f'model_providers.{provider}.base_url="{FIRST}/v1"')


@pytest.mark.parametrize("own", [True, False])
def test_the_catalogue_gets_windows_that_never_fill(launching, own):
    files = {".codex/config.toml": CONFIG + 'model_catalog_json = "mine.json"' * own, ".codex/mine.json": CATALOGUE}
    launch = launching("codex", files=files, answers={} if own else {"debug models --bundled": json.dumps(CATALOGUE)})
    settings = dict(word.split("=", 1) for word in launch.arguments[1::2])
    [model] = json_in(json.loads(settings["model_catalog_json"]))["models"]
    assert model == {"slug": "gpt", "context_window": 10_000_000, "max_context_window": 10_000_000}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "codex login"),
        ("--oss", "provider --oss"),
        ("-c model_provider=amazon-bedrock", "provider amazon-bedrock"),
        ("--remote ws://elsewhere", "another Codex"),
        (f"-c openai_base_url={OWN}", "did not list its models"),
    ],
)
def test_what_cannot_be_proxied_is_refused(launching, flags, cause):
    with pytest.raises(InputError, match=cause):
        launching(f"codex {flags}")
