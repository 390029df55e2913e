import pytest

from foldline.core.errors import InputError
from tests.cli.run.launchers.launching import FIRST, OTHER, OWN, SECOND


@pytest.mark.parametrize(
    ("flags", "variables", "upstream"),
    [
        ("--model sonnet", {}, "https://api.anthropic.com/v1"),
        ("--opus", {}, "https://api.anthropic.com/v1"),
        ("--model o3-mini", {}, "https://api.openai.com/v1"),
        ("--model openrouter/anthropic/claude-sonnet-4", {}, "https://openrouter.ai/api/v1"),
        ("--model fast --alias fast:groq/llama", {}, "https://api.groq.com/openai/v1"),
        ("", {"AIDER_MODEL": "r1"}, "https://api.deepseek.com/beta"),
        ("--api-key deepseek=k", {}, "https://api.deepseek.com/beta"),
        (f"--model openai/local --openai-api-base {OWN}", {"OPENAI_API_BASE": OTHER}, OWN),
    ],
)
def test_the_model_decides_the_provider(launching, flags, variables, upstream):
    assert launching(f"aider {flags}", variables).upstreams == [upstream]


def test_dotenv_overrules_the_shell_and_the_nearest_configuration_counts(launching):
    files = {".aider.conf.yml": "model: sonnet", "project/.aider.conf.yml": "model: gpt-4o"}
    files["project/.env"] = f"OPENAI_API_BASE={OWN}"
    assert launching("aider", {"OPENAI_API_BASE": OTHER}, files).upstreams == [OWN]


def test_each_provider_with_a_key_gets_a_proxy_and_the_users_variables_stay(launching):
    files = {".aider.conf.yml": "set-env:\n  - OPENAI_API_KEY=k"}
    upstreams, arguments, _ = launching("aider --model sonnet a.py", files=files, upstream=OWN)
    assert upstreams == [OWN, "https://api.openai.com/v1"]
    assert arguments == [
        *("--model", "sonnet", "a.py"),
        "--set-env=OPENAI_API_KEY=k",
        f"--set-env=ANTHROPIC_API_BASE={FIRST}",
        f"--set-env=OPENAI_BASE_URL={SECOND}/v1",
        f"--openai-api-base={SECOND}/v1",
        "--max-chat-history-tokens=10000000",
    ]


@pytest.mark.parametrize(("flags", "cause"), [("", "no model and no key"), ("--model gemini", "model gemini")])
def test_what_cannot_be_proxied_is_refused(launching, flags, cause):
    with pytest.raises(InputError, match=cause):
        launching(f"aider {flags}")
