from pathlib import Path

import pytest

from foldline.config.loading import load_settings
from foldline.config.policy import Policy
from foldline.config.settings import Price, RequestLimits, Settings, Tenant, UpstreamSettings
from foldline.core.errors import InputError

CLEAN = "upstream: http://127.0.0.1:9/v1\ncontext:\n  strategy: sliding_window\n  threshold: 0.8\n  window: 128000\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loaded(content, **flags):
    Path("foldline.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(None, flags)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("sliding_window", "Sliding-Window"),
        CLEAN.replace("0.8", "80%"),
        CLEAN.replace("0.8", "'80 %'"),
        CLEAN.replace("threshold", "compact-threshold"),
        CLEAN.replace("128000", "128k"),
        CLEAN.replace("128000", "128,000"),
        CLEAN.replace("/v1", "/v1/"),
        CLEAN.replace("/v1", "/v1/chat/completions"),
        CLEAN.replace("context", "Context") + "  target:\ntenants:\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(saved):
    assert loaded(saved) == loaded(CLEAN)
    assert loaded(CLEAN).context == Policy(strategy="sliding_window", threshold=0.8, window=128_000)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("upstrem: http://a/v1", "foldline.yaml: unknown key 'upstrem'; did you mean 'upstream'?"),
        ("context: {treshold: 1}", "context: unknown key 'treshold'; did you mean 'threshold'?"),
        ("strategy: smart", "unknown key 'strategy'; it belongs under `context`"),
        (
            "tenants: {a: {context: {strategy: best}}}",
            "tenants.a.context.strategy: Input should be 'smart', 'truncate'",
        ),
        ("context: {threshold: 80}", "context.threshold: 80 is too few tokens and too large a share"),
        ("context:\n  threshold: 0,8", "context.threshold: expected a number such as 0.8"),
        ("context: {window: 128.000}", "context.window: this point could mark thousands or decimals"),
        ("context: {threshold: 150%}", "context.threshold: a share cannot be over 100%"),
        ("context: {threshold: 0.5, compact_threshold: 0.6}", "threshold is set twice"),
        ("context: smart", "context: expected `key: value` lines"),
        ("context:\n\tstrategy: off", "line 2: found character '\\t' that cannot start any token (indent with spaces"),
        ("host:\xa0a\nport: 1", "no-break spaces"),
        ("port: 1\nport: 2", "line 2: 'port' is given twice"),
        ("- a", "expected `key: value` lines"),
        (b"host: \xe9", "save it as UTF-8"),
        ("upstream: api.openai.com", "upstream: expected a base URL"),
        ("store: mysql://a", "store: expected sqlite:///PATH"),
        ("tenants: {a: {keys: sk-secret}}", "tenants.a.keys.0: expected a key's hash"),
        ("tenants: {a: {overrides: [treshold]}}", "did you mean 'threshold'?"),
        ("context: {summary_upstream: cheap}", "no upstream is named 'cheap'"),
        ("upstream_key: ${NOT_SET_ANYWHERE}", "the variable NOT_SET_ANYWHERE is not set"),
    ],
)
def test_a_wrong_setting_is_named_with_its_cause_in_one_line(content, message):
    with pytest.raises(InputError) as raised:
        loaded(content)
    assert message in str(raised.value)
    assert "\n" not in str(raised.value)
    assert "sk-secret" not in str(raised.value)


def test_a_variable_may_stand_inside_a_value_and_digits_stay_as_typed(monkeypatch):
    monkeypatch.setenv("PASSWORD", "pw")
    settings = loaded("store: redis://:${PASSWORD}@127.0.0.1\nadmin_token: 0123")
    assert (settings.store, settings.admin_token.get_secret_value()) == ("redis://:pw@127.0.0.1", "0123")


def test_off_and_none_mean_what_they_say_in_yaml():
    context = loaded("context: {strategy: off, summary_model: None, recall: off}").context
    assert (context.strategy, context.summary_model) == ("off", "none")


def test_a_flag_wins_then_the_environment_then_dotenv_then_the_file(monkeypatch):
    Path(".env").write_text("FOLDLINE_CONTEXT_WINDOW=2k\r\nFOLDLINE_CONTEXT_RESERVE=2\r\nKEY=sk-1\r\n", "utf-8-sig")
    monkeypatch.setenv("FOLDLINE_CONTEXT_RESERVE", "3")
    monkeypatch.setenv("FOLDLINE_CONTEXT_COMPACT_THRESHOLD", "0.3")
    file = "upstream_key: ${KEY}\ncontext: {strategy: fresh, window: 1000, reserve: 1, threshold: 0.1}"
    settings = loaded(file, context_threshold="40%", port=None)
    assert settings.context == Policy(strategy="fresh", window=2000, reserve=3, threshold=0.4)
    assert settings.upstream_key.get_secret_value() == "sk-1"


def test_a_wrong_variable_or_flag_is_named(monkeypatch):
    with pytest.raises(InputError, match=r"^--context-window: expected a number"):
        load_settings(None, {"context_window": "large"})
    monkeypatch.setenv("FOLDLINE_CONTEXT_STRATGY", "off")
    with pytest.raises(InputError, match=r"^FOLDLINE_CONTEXT_STRATGY: .* did you mean 'strategy'"):
        load_settings()


def test_the_variables_that_kubernetes_sets_for_a_service_are_no_settings(monkeypatch):
    monkeypatch.setenv("FOLDLINE_PORT", "tcp://10.0.0.1:3653")
    monkeypatch.setenv("FOLDLINE_SERVICE_HOST", "10.0.0.1")
    assert load_settings().port == 3653


def test_variables_are_plain_text_and_never_json(monkeypatch):
    monkeypatch.setenv("FOLDLINE_CONTEXT_PROTECTED_TOOLS", "read, plan")
    monkeypatch.setenv("FOLDLINE_CONTEXT_SUMMARY_FOCUS", '["a"]')
    monkeypatch.setenv("FOLDLINE_OVERFLOW_PATTERNS", "[0-9]+ too many")
    monkeypatch.setenv("FOLDLINE_LIMITS_BODY_SIZE", "1MB")
    monkeypatch.setenv("FOLDLINE_UPSTREAM_TIMEOUT", "2m")
    settings = load_settings()
    assert settings.context == Policy(protected_tools=("read", "plan"), summary_focus='["a"]')
    assert [pattern.pattern for pattern in settings.overflow_patterns] == ["[0-9]+ too many"]
    assert (settings.limits.body_size, settings.upstream_timeout) == (1 << 20, 120)


def test_other_programs_lines_in_dotenv_are_no_settings():
    Path(".env").write_text("PORT=80\nhost=0.0.0.0\nCONFIG=a\nCONTEXT_WINDOW=1\nFOLDLINE_TENANTS_A=b\nFOLDLINE_WORKERS")
    assert load_settings() == Settings()


def test_an_empty_variable_unsets_what_dotenv_says(monkeypatch):
    Path(".env").write_text("FOLDLINE_PORT=1\nFOLDLINE_CONTEXT_WINDOW=2k")
    monkeypatch.setenv("FOLDLINE_PORT", "")
    monkeypatch.setenv("FOLDLINE_CONTEXT_WINDOW", "")
    assert load_settings() == Settings()


@pytest.mark.parametrize(
    "line", ["FOLDLINE_CONTEXT=", "FOLDLINE_LIMITS=", "FOLDLINE_CONTEXT_TARGET", "foldline_port=1"]
)
def test_a_line_that_sets_nothing_leaves_the_others_in_force(line):
    Path(".env").write_text(f"{line}\nFOLDLINE_CONTEXT_WINDOW=2k")
    assert load_settings() == Settings(context=Policy(window=2000))


def test_a_block_may_be_an_empty_variable(monkeypatch):
    monkeypatch.setenv("FOLDLINE_CONTEXT", "")
    monkeypatch.setenv("FOLDLINE_CONTEXT_WINDOW", "2k")
    assert load_settings() == Settings(context=Policy(window=2000))


def test_dotenv_may_name_the_file():
    Path(".env").write_text("FOLDLINE_CONFIG=other.yaml")
    Path("other.yaml").write_text("port: 1")
    assert load_settings().port == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"FOLDLINE_CONTEXT=smart", "FOLDLINE_CONTEXT: expected `key: value` lines"),
        (b"FOLDLINE_UPSTREAMS={}", "FOLDLINE_UPSTREAMS: expected `key: value` lines"),
        (b"FOLDLINE_LIMITS_BODY_SIZE=big", "FOLDLINE_LIMITS_BODY_SIZE: expected a number"),
        (b"FOLDLINE_HOST=\xe9", ".env: cannot be read as UTF-8 text"),
    ],
)
def test_a_wrong_line_in_dotenv_is_named(content, message):
    Path(".env").write_bytes(content)
    with pytest.raises(InputError, match=f"^{message}"):
        load_settings()


def test_every_setting_is_documented():
    manual = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    names = [name for block in (Settings, Policy, Tenant, UpstreamSettings, Price) for name in block.model_fields]
    names += [f"limits.{name}" for name in RequestLimits.model_fields]
    assert [name for name in names if f"`{name}" not in manual] == []


def test_the_working_folders_files_can_be_left_unread(tmp_path):
    (tmp_path / "foldline.yaml").write_text("port: 1")
    (tmp_path / ".env").write_text("FOLDLINE_WORKERS=2\nKEY=theirs")
    (tmp_path / "mine.yaml").write_text("upstream_key: ${KEY}")
    assert (load_settings().port, load_settings().workers) == (1, 2)
    assert load_settings(local=False).given() == {}
    with pytest.raises(InputError, match="KEY is not set"):
        load_settings(tmp_path / "mine.yaml", local=False)


def test_a_servers_file_loads_without_the_upstream_that_its_flag_gives():
    tenants = f"tenants: {{acme: {{keys: 'sha256:{'0' * 64}', upstream_keys: {{default: sk-acme}}}}}}"
    assert list(loaded(tenants).tenants) == ["acme"]


def test_settings_that_are_built_in_code_take_nothing_from_the_environment(monkeypatch):
    monkeypatch.setenv("FOLDLINE_PORT", "1")
    monkeypatch.setenv("PORT", "2")
    assert (Settings().port, load_settings().port) == (3653, 1)
