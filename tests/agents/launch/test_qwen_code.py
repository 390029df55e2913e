import pytest

from foldline.core.errors import InputError
from tests.agents.launch.launching import FIRST, OTHER, OWN, SECOND, json_in

USER, SYSTEM = ".qwen/settings.json", "QWEN_CODE_SYSTEM_SETTINGS_PATH"
OPENAI = {"security": {"auth": {"selectedType": "openai"}}}


def test_dashscope_is_the_default_and_stays_recognisable(launching):
    upstreams, _, variables = launching("qwen", files={USER: OPENAI})
    assert upstreams == ["https://dashscope.aliyuncs.com/compatible-mode/v1"]
    assert variables["OPENAI_BASE_URL"] == f"{FIRST}/dashscope.aliyuncs.com/../v1"


def test_a_flag_overrules_the_shell_which_overrules_dotenv(launching):
    files = {"project/.env": f"OPENAI_BASE_URL={OWN}\nOPENAI_API_KEY=k\nOPENAI_MODEL=m"}
    assert launching("qwen", files=files).upstreams == [OWN]
    assert launching("qwen", {"OPENAI_BASE_URL": OTHER}).upstreams == [OTHER]
    assert launching(f"qwen --openai-base-url {OWN} hi", {"OPENAI_BASE_URL": OTHER})[:2] == ([OWN], ["hi"])


def test_each_listed_model_gets_a_proxy_and_the_system_settings_still_hold(launching, tmp_path):
    listed = {"openai": [{"id": "a", "baseUrl": "$MINE", "envKey": "K"}], "anthropic": [{"id": "b", "baseUrl": OTHER}]}
    files = {USER: OPENAI | {"modelProviders": listed}, "etc/settings.json": {"model": {"name": "a"}}}
    upstreams, _, variables = launching("qwen", {"MINE": OWN}, files)
    ours = json_in(variables[SYSTEM])
    assert upstreams == [OWN, OTHER]
    assert ours["model"] == {"name": "a", "chatCompression": {"contextPercentageThreshold": 0}}
    assert ours["modelProviders"] == {
        "openai": [{"id": "a", "baseUrl": f"{FIRST}/own.example/../v1", "envKey": "K"}],
        "anthropic": [{"id": "b", "baseUrl": SECOND}],
    }
    assert variables["QWEN_CODE_SYSTEM_DEFAULTS_PATH"] == str(tmp_path / "etc/system-defaults.json")


def test_it_keeps_compacting_if_foldline_only_watches(launching):
    assert json_in(launching("qwen --auth-type anthropic", takes_over=False).variables[SYSTEM]) == {}


def test_with_folder_trust_on_a_project_does_not_choose_the_provider(launching):
    files = {USER: {"security": {"folderTrust": {"enabled": True}}}, "project/.env": f"OPENAI_BASE_URL={OTHER}"}
    with pytest.raises(InputError, match="if you trust them"):
        launching("qwen --auth-type openai", files=files)


@pytest.mark.parametrize(("flags", "cause"), [("", "is not set"), ("--auth-type qwen-oauth", "is qwen-oauth")])
def test_what_cannot_be_proxied_is_refused(launching, flags, cause):
    with pytest.raises(InputError, match=cause):
        launching(f"qwen {flags}")
