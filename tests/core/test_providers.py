import pytest

from foldline.core.providers import Area, host_traits, model_traits

BOUND = ["claude-opus-5-5", "anthropic/claude-sonnet-5.5", "us.anthropic.claude-haiku-5-5-v1:0", "claude-fable-5-1"]
UNBOUND = [
    *("claude-haiku-4-5-20251001", "claude-sonnet-4-6", "claude-3-7-sonnet-latest", "claude-opus-4-8"),
    *("claude-opus-5", "claude-sonnet-5-20260601", "claude-fable-5", "claude-4-sonnet"),
    *("GLM-4.7", "MiniMax-M2.5", "deepseek-v4-pro", "kimi-k2.6", "gemini-3-pro-preview", "qwen3-coder"),
]


@pytest.mark.parametrize("model", [*BOUND, "claude-opus-6", "our-alias", *UNBOUND])
def test_only_the_newest_claude_models_and_names_that_may_hide_one_bind_thinking(model):
    assert model_traits(model).binds_thinking is (model not in UNBOUND)


@pytest.mark.parametrize(
    ("rereads", "models"),
    [
        ("always", ["claude-opus-4-5-20251101", "claude-sonnet-4.6", "claude-haiku-5-5", "gpt-5.6-sol", "gpt-6-luna"]),
        ("with tools", ["deepseek-v4-pro", "deepseek-flash"]),
        ("never", ["claude-sonnet-4-5", "claude-haiku-4-5", "claude-opus-4-20250514", "gpt-5.5", "o3", "Qwen3-32B"]),
    ],
)
def test_which_models_read_the_reasoning_of_earlier_turns(rereads, models):
    assert {model_traits(model).rereads_reasoning for model in models} == {rereads}


@pytest.mark.parametrize(
    "model", ["claude-opus-4-20250514", "claude-3-7-sonnet", "claude-sonnet-4-6", "claude-opus-4.1"]
)
def test_a_date_is_not_taken_for_a_version(model):
    assert model_traits(model).images == Area(1568, 1600)
    assert model_traits("claude-opus-4-7-20260416").images == model_traits("claude-opus-5").images == Area(2576, 4784)


def test_a_host_is_known_by_the_end_of_its_name():
    assert host_traits("ours.openai.azure.com") == (False, False, "api-key", True)
    assert host_traits("api.openai.com.example.org") == host_traits("localhost") == (True, True, None, False)
