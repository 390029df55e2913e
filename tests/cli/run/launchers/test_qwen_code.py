import pytest

from foldline.cli.run.launchers.invocation import ENDLESS_WINDOW
from foldline.core.errors import InputError
from tests.cli.run.launchers.launching import FIRST, OTHER, OWN, SECOND, json_in

USER, SYSTEM = ".qwen/settings.json", "QWEN_CODE_SYSTEM_SETTINGS_PATH"
LIMIT = "QWEN_CODE_MAX_OUTPUT_TOKENS"
ENDLESS = {"generationConfig": {"contextWindowSize": ENDLESS_WINDOW}}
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
    assert ours["model"]["name"] == "a"
    assert ours["modelProviders"] == {
        "openai": [{"id": "a", "baseUrl": f"{FIRST}/own.example/../v1", "envKey": "K", **ENDLESS}],
        "anthropic": [{"id": "b", "baseUrl": SECOND, **ENDLESS}],
    }
    assert variables["QWEN_CODE_SYSTEM_DEFAULTS_PATH"] == str(tmp_path / "etc/system-defaults.json")


def test_a_model_that_is_not_listed_gets_the_endless_window_too(launching):
    ours = json_in(launching("qwen --auth-type openai").variables[SYSTEM])
    assert ours["model"]["generationConfig"] == ENDLESS["generationConfig"]
    assert ours["model"]["chatCompression"]["contextPercentageThreshold"] == 0


@pytest.mark.parametrize(
    ("window", "variables", "limit"), [(32_000, {}, "8000"), (200_000, {}, None), (32_000, {LIMIT: "900"}, None)]
)
def test_the_output_limit_still_fits_a_small_window(launching, window, variables, limit):
    files = {USER: OPENAI | {"model": {"generationConfig": {"contextWindowSize": window}}}}
    assert launching("qwen", variables, files).variables.get(LIMIT) == limit


def test_models_with_one_id_keep_their_own_providers_and_the_picked_one_stays_picked(launching):
    listed = {"openai": [{"id": "a", "baseUrl": OTHER}, {"id": "a", "baseUrl": OWN}]}
    files = {USER: OPENAI | {"modelProviders": listed, "model": {"name": "a", "baseUrl": OWN}}}
    upstreams, _, variables = launching("qwen", files=files)
    ours = json_in(variables[SYSTEM])
    other, own = (entry["baseUrl"] for entry in ours["modelProviders"]["openai"])
    assert upstreams == [OWN, OTHER]
    assert (own, other) == (f"{FIRST}/own.example/../v1", f"{SECOND}/other.example/../v1")
    assert ours["model"]["baseUrl"] == own


@pytest.mark.parametrize("provider", ["lab", "openai-responses"])
def test_a_provider_is_known_by_its_protocol(launching, provider):
    listed = {"modelProviders": {provider: [{"id": "a", "baseUrl": OWN}]}, "providerProtocol": {"lab": "openai"}}
    upstreams, _, variables = launching("qwen -m a", files={USER: OPENAI | listed})
    assert upstreams == [OWN]
    assert json_in(variables[SYSTEM])["modelProviders"][provider][0]["baseUrl"].startswith(FIRST)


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
