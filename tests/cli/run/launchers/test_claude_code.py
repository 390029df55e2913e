import pytest

from foldline.core.errors import InputError
from tests.cli.run.launchers.launching import FIRST, OTHER, OWN, json_in

USER, PROJECT = ".claude/settings.json", "project/.claude/settings.json"


def naming(url):
    return {"env": {"ANTHROPIC_BASE_URL": url.removesuffix("/v1")}}


def test_it_reaches_anthropic_with_compaction_handed_over(launching):
    upstreams, arguments, variables = launching("claude -p hello")
    assert (upstreams, arguments) == (["https://api.anthropic.com/v1"], ["-p", "hello"])
    handover = {"DISABLE_COMPACT": "1", "CLAUDE_CODE_MAX_CONTEXT_TOKENS": "10000000"}
    assert variables == {"ANTHROPIC_BASE_URL": FIRST, "ENABLE_TOOL_SEARCH": "true", **handover}


def test_behind_a_gateway_and_a_foldline_that_only_watches_nothing_else_changes(launching):
    launch = launching("claude", naming(OWN)["env"], takes_over=False)
    assert (launch.upstreams, launch.variables) == ([OWN], {"ANTHROPIC_BASE_URL": FIRST})


def test_settings_overrule_the_shell_and_are_overruled_in_turn(launching):
    upstreams, (flag, file), _ = launching("claude", naming(OTHER)["env"], {USER: naming(OWN)})
    assert (upstreams, flag) == ([OWN], "--settings")
    assert json_in(file)["env"]["ANTHROPIC_BASE_URL"] == FIRST


def test_the_users_settings_flag_is_merged_with_ours(launching):
    theirs = {"model": "opus", "env": {"ANTHROPIC_BASE_URL": OWN, "MINE": "1"}}
    upstreams, (_, file, *rest), _ = launching("claude -p --settings mine.json hi", files={"project/mine.json": theirs})
    assert (upstreams, rest) == ([OWN], ["-p", "hi"])
    assert (json_in(file)["model"], json_in(file)["env"]["MINE"]) == ("opus", "1")


def test_a_project_chooses_the_provider_only_once_it_is_trusted(launching, tmp_path):
    with pytest.raises(InputError, match="trust this folder"):
        launching("claude", files={USER: naming(OWN), PROJECT: naming(OTHER)})
    assert launching("claude --setting-sources user").upstreams == [OWN]
    assert launching("claude", upstream="https://own.example").upstreams == [OWN]
    trust = {"projects": {tmp_path.as_posix(): {"hasTrustDialogAccepted": True}}}
    assert launching("claude", files={".claude.json": trust}).upstreams == [OTHER]


@pytest.mark.parametrize(
    ("words", "files", "cause"),
    [
        ("claude", {USER: {"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}}, "CLAUDE_CODE_USE_BEDROCK is set"),
        ("claude", {"etc/managed-settings.json": naming(OWN)}, "managed settings"),
        ("claude --bg", {}, "outlive"),
        ("claude --settings absent.json", {}, "not a file"),
    ],
)
def test_what_cannot_be_proxied_is_refused(launching, words, files, cause):
    with pytest.raises(InputError, match=cause):
        launching(words, files=files)
