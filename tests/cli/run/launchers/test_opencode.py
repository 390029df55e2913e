import json

import pytest

from foldline.core.errors import InputError
from tests.cli.run.launchers.launching import FIRST, OTHER, OWN, SECOND

ANTHROPIC = "https://api.anthropic.com/v1"
MODELS = [("anthropic", "anthropic", ""), ("google", "google", ""), ("own", "openai-compatible", "https://${HOST}/v1")]
HOST = {"HOST": "own.example"}


def answers(**config):
    listed = ({"id": "m", "providerID": p, "api": {"npm": f"@ai-sdk/{sdk}", "url": url}} for p, sdk, url in MODELS)
    models = "".join(f"{model['providerID']}/m\n{json.dumps(model, indent=2)}\n" for model in listed)
    return {"debug config": json.dumps(config), "models --verbose": models}


def test_every_provider_that_can_be_served_gets_a_proxy(launching):
    theirs = {"OPENCODE_CONFIG_CONTENT": '{"theme": "dark"}'}
    upstreams, arguments, variables = launching("opencode run hi", HOST | theirs, answers=answers())
    assert (upstreams, arguments) == ([ANTHROPIC, OWN], ["run", "hi"])
    pointed = {"anthropic": {"options": {"baseURL": f"{FIRST}/v1"}}, "own": {"options": {"baseURL": f"{SECOND}/v1"}}}
    assert json.loads(variables.pop("OPENCODE_CONFIG_CONTENT")) == {"theme": "dark", "provider": pointed}
    assert variables == {"OPENCODE_DISABLE_AUTOCOMPACT": "1", "OPENCODE_DISABLE_PRUNE": "1"}


def test_the_configuration_overrules_the_sdks_variable(launching):
    variables = {"ANTHROPIC_BASE_URL": OTHER}
    assert launching("opencode", variables, answers=answers()).upstreams == [OTHER]
    configured = answers(provider={"anthropic": {"options": {"baseURL": OWN}}})
    assert launching("opencode", variables, answers=configured).upstreams == [OWN]


def test_the_upstream_flag_replaces_only_the_chosen_models_provider(launching):
    assert launching("opencode -m own/m", HOST, answers=answers(), upstream=OTHER).upstreams == [ANTHROPIC, OTHER]


RECENT = {".local/state/opencode/model.json": {"recent": [{"providerID": "google", "modelID": "m"}]}}


@pytest.mark.parametrize(
    ("flags", "config", "files", "cause"),
    [
        ("--model google/m", {"model": "anthropic/m"}, {}, "in front of google/m"),
        ("", {"model": "google/m"}, {}, "in front of google/m"),
        ("", {}, RECENT, "in front of google/m"),
        ("", {}, {".local/share/opencode/auth.json": {"anthropic": {"type": "oauth"}}}, "reached with a key"),
        ("-m absent/m", {}, {}, "has no model 'absent/m'"),
        ("attach http://localhost:4096", {}, {}, "server calls the model"),
    ],
)
def test_what_cannot_be_proxied_is_refused(launching, flags, config, files, cause):
    with pytest.raises(InputError, match=cause):
        launching(f"opencode {flags}", files=files, answers=answers(**config))
