import json

import pytest

from foldline.agents.identity import agent_session_id, identify
from foldline.agents.profiles import profile_named
from tests.histories import system, user

CLAUDE = {"user-agent": "claude-cli/2.1.358 (external, cli)"}


@pytest.mark.parametrize(
    ("user_agent", "prompt", "name"),
    [
        ("claude-cli/2.1.358 (external, cli)", "Write a title.", "claude"),
        ("codex_exec/0.177.3", "You are Claude Code", "codex"),
        ("codex-tui/0.177.3", "", "codex"),
        ("opencode/1.19.5", "", "opencode"),
        ("QwenCode/0.15.10", "", "qwen"),
        ("OpenAI/Python 2.20.0", "Act as an expert software developer.\nAlways use best practices.", "aider"),
        ("litellm/1.80", "Our rules.\nYou are Claude Code, Anthropic's official CLI.", "claude"),
        ("curl/8", "Never say: You are Claude Code.", ""),
    ],
)
def test_an_agent_is_told_by_its_header_or_else_its_prompt(user_agent, prompt, name):
    assert identify({"user-agent": user_agent}, [prompt]).name == name


@pytest.mark.parametrize(
    ("agent", "headers", "fields", "id"),
    [
        ("claude", {"x-claude-code-session-id": "s-1"}, {}, "s-1"),
        ("claude", {"x-claude-code-session-id": "s-1", "x-claude-code-agent-id": "a7"}, {}, "s-1:a7"),
        ("claude", {}, {"metadata": {"user_id": json.dumps({"device_id": "d", "session_id": "s-1"})}}, "s-1"),
        ("claude", {}, {"metadata": {"user_id": "user_ab_account__session_s-1"}}, "s-1"),
        ("claude", {}, {"metadata": ["user_id"]}, ""),
        ("codex", {"session-id": "s-1", "thread-id": "t-2"}, {}, "t-2"),
        ("codex", {}, {"prompt_cache_key": "t-2"}, "t-2"),
        ("codex", {}, {"prompt_cache_key": "t\r\nset-cookie: 漢"}, ""),
        ("opencode", {"x-session-id": "ses_3"}, {}, "ses_3"),
        ("", {"x-claude-code-session-id": "s-1"}, {}, "s-1"),
        # Other clients share these between conversations.
        ("", {"x-session-id": "ses_3"}, {"prompt_cache_key": "shop"}, ""),
    ],
)
def test_an_agents_id_comes_from_its_headers_or_else_its_body(agent, headers, fields, id):
    assert agent_session_id(profile_named(agent), headers, fields) == id


def test_a_conversation_is_listed_under_the_agents_id_unless_it_has_a_label(start, standin):
    client, headers = start(), CLAUDE | {"x-claude-code-session-id": "s-1"}
    assert client.chat([system(), user()], headers).headers["x-conversation-id"] == "s-1"
    assert client.chat([user()], headers | {"x-conversation-id": "mine"}).headers["x-conversation-id"] == "mine"
    assert standin.turns[0].headers["x-claude-code-session-id"] == "s-1"
    assert client.get("/foldline/api/conversations/s-1").json()["label"] == "s-1"
