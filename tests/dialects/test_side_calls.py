"""The summary call: it reads the provider's cache where it safely can, and never reaches a hosted tool."""

import json

import pytest

from foldline.dialects import chat, sse
from foldline.dialects.anthropic import messages
from foldline.dialects.responses import responses
from tests.dialects.formats import FORMATS
from tests.dialects.reading import entries, read
from tests.dialects.replies import Reply
from tests.histories import assistant, tool_loop, turns, user
from tests.histories import chat as talk

MCP = {"type": "mcp", "server_label": "mail", "require_approval": "never"}
TOOLSET = {"tools": [{"type": "mcp_toolset", "mcp_server_name": "mail"}], "mcp_servers": [{"name": "mail"}]}
SCHEMA = {"type": "json_schema", "schema": {}}
FUNCTION = {"type": "function", "function": {"name": "read"}}


def side_call(dialect, history=None, **fields):
    request = read(dialect, {dialect.HISTORY: history or [user()], **fields})
    body = dialect.side_call(request, entries(request), "Sum up.", 100)
    return body and json.loads(body)


def summarised(through, provider, name, **fields):
    """Plays a conversation through a fold that waits for its summary, and gives the calls that asked for one."""
    provider.script, post = (
        lambda _: Reply("## Decisions\n- Zanzibar."),
        through(name, strategy="summarize", summary_model=None),
    )
    for history in turns([user("Read on."), *tool_loop(12)]):
        assert post(FORMATS[name].convert({"messages": history}) | fields).status_code == 200
    assert not provider.refusals
    assert "Zanzibar" in str(provider.seen[-1].body)
    return [seen.body for seen in provider.seen if "Write a summary" in str(seen.body)]


@pytest.mark.parametrize(
    ("dialect", "kept"),
    [
        (chat, {"verbosity": "low", "response_format": {"type": "text"}, "tools": [FUNCTION], "tool_choice": "none"}),
        (responses, {"text": {"verbosity": "low"}, "instructions": "Be brief.", "store": False, "tool_choice": "auto"}),
        (responses, {"tools": [{"type": "shell"}, {"type": "namespace", "tools": [{"type": "custom"}]}]}),
        (messages, {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}, "container": "c1"}),
        (messages, {"tools": [{"type": "bash_20250124", "name": "bash"}], "output_config": {"effort": "low"}}),
        (messages, {**TOOLSET, "tool_choice": {"type": "none"}, "billing_policy": {"bill_to": "user_profile"}}),
    ],
)
def test_it_keeps_what_the_cache_and_the_bill_depend_on_and_no_more(dialect, kept):
    body = side_call(dialect, temperature=2, **kept)
    assert {
        name: body[name] for name in body.keys() - {"model", "max_tokens", "max_output_tokens", dialect.HISTORY}
    } == kept


@pytest.mark.parametrize("dialect", [chat, responses])
def test_a_forced_call_is_dropped_where_the_cache_does_not_depend_on_it(dialect):
    assert "tool_choice" not in side_call(dialect, tools=[FUNCTION], tool_choice="required")


@pytest.mark.parametrize(
    ("dialect", "fields"),
    [
        (chat, {"response_format": {"type": "json_schema", "json_schema": {}}}),
        (chat, {"model": "anthropic/claude-opus-5", "tools": [FUNCTION], "tool_choice": "required"}),
        (chat, {"tools": [FUNCTION, {"type": "browser_search"}]}),
        (responses, {"text": {"format": SCHEMA}}),
        (
            responses,
            {"input": [user(), {"type": "mcp_approval_response", "approval_request_id": "a", "approve": True}]},
        ),
        (responses, {"input": [user(), {"type": "program", "call_id": "p"}]}),
        (messages, {"output_config": {"format": SCHEMA}}),
        (messages, {"tool_choice": {"type": "any"}}),
        (messages, TOOLSET),
        (messages, {"tools": [{"type": "code_execution_20260521", "name": "code_execution"}]}),
        (messages, {"tools": [{"type": "invented_20300101", "name": "new"}]}),
        (messages, {"messages": [user(), assistant([{"type": "server_tool_use", "id": "s"}])]}),
        (messages, {"messages": [user([{"type": "tool_addition", "tool": {"definition": TOOLSET["tools"][0]}}])]}),
    ],
)
def test_there_is_no_cached_form_where_it_would_be_unsafe_or_could_not_answer(dialect, fields):
    assert side_call(dialect, **fields) is None


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": [MCP], "tool_choice": "auto"},
        {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]},
        {"input": [{"type": "additional_tools", "role": "developer", "tools": [MCP]}, user()]},
    ],
)
def test_responses_keeps_hosted_tools_for_the_cache_but_forbids_them(fields):
    body = side_call(responses, **fields)
    assert (body["tool_choice"], body.get("tools")) == ("none", fields.get("tools"))


def test_beside_a_hosted_tool_claude_summarises_a_transcript_that_is_billed_to_the_same_party(through, provider):
    billed = {"billing_policy": {"type": "billing_policy", "bill_to": "user_profile"}}
    calls = summarised(through, provider, "messages", **TOOLSET, **billed)
    assert calls
    assert all(call.keys() == {"model", "max_tokens", "messages", "billing_policy"} for call in calls)


@pytest.mark.parametrize("text", [{}, {"format": SCHEMA}], ids=["from the cache", "from a transcript"])
def test_chatgpts_backend_gets_a_stream_with_no_output_limit(through, provider, text):
    def chatgpt(body):
        needed = {"stream": True, "store": False, "parallel_tool_calls": False}
        supported = "max_output_tokens" not in body and body.get("instructions") and needed.items() <= body.items()
        return None if supported else "Unsupported request."

    provider.rule = chatgpt
    fields = {"stream": True, "store": False, "instructions": "Code.", "parallel_tool_calls": False, "text": text}
    assert {"<transcript>" in str(call) for call in summarised(through, provider, "responses", **fields)} == {
        bool(text)
    }


def test_a_streamed_answer_is_read_although_its_last_event_has_no_output():
    said = {"type": "message", "content": [{"type": "output_text", "text": "Done."}]}
    item = sse.event({"type": "response.output_item.done", "item": said})
    end = {"status": "completed", "output": [], "usage": {"input_tokens": 7}}
    response = responses.response_in(item + sse.event({"type": "response.completed", "response": end}))
    assert (responses.text_of(response), responses.usage(response).input) == ("Done.", 7)
    assert responses.response_in(item) == {}


@pytest.mark.parametrize(
    ("ending", "text"),
    [
        ({"finish_reason": "stop"}, "Done."),
        ({"finish_reason": "length"}, None),
        ({"finish_reason": "stop", "delta": {"tool_calls": [{"function": {"name": "read"}}]}}, None),
        ({}, None),
    ],
)
def test_a_streamed_completion_counts_only_if_it_is_whole_and_text(ending, text):
    choices = [{"delta": {"content": "Do"}}, {"delta": {"content": "ne."}}, ending]
    assert chat.text_of(chat.response_in(b"".join(sse.event({"choices": [choice]}) for choice in choices))) == text


OWNED = {"user_id": "u7", "session_id": "s1", "cache_salt": "x", "prompt_cache_isolation_key": "k", "no-log": True}


@pytest.mark.parametrize("dialect", [chat, messages, responses])
def test_every_call_to_the_same_upstream_keeps_the_fields_that_say_whose_text_it_is(dialect):
    others = {"id_slot": 2, "logit_bias": {}, "enable_search": True, "guided_regex": "a"}
    cached = side_call(dialect, **OWNED, **others)
    assert OWNED.items() <= cached.items()
    assert cached.keys() & others.keys() == {"id_slot"}

    request = read(dialect, {dialect.HISTORY: [user()], **OWNED, **others})
    here = json.loads(dialect.plain_call(request, "small", "Sum up.", 100, same_upstream=True))
    elsewhere = json.loads(dialect.plain_call(request, "small", "Sum up.", 100, same_upstream=False))
    assert {name: here[name] for name in here.keys() - elsewhere.keys()} == OWNED


MARKER = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}


def marked(text):
    return user([{"type": "text", "text": text, **MARKER}])


@pytest.mark.parametrize("dialect", [chat, messages])
@pytest.mark.parametrize("start", [0, 2], ids=["before a fold", "after a fold"])
def test_the_marker_of_an_unread_last_message_moves_to_where_the_previous_request_ended(dialect, start):
    request = read(dialect, {"messages": [*talk(3), marked("And now?")]})
    body = dialect.side_call(request, entries(request, start)[:-1], "Sum up.", 100)
    assert json.loads(body)["messages"][-3] == marked("Question 2.")
    assert body.count(b"cache_control") == 1


def test_the_marker_moves_onto_a_result():
    history = FORMATS["messages"].convert({"messages": [user(), *tool_loop(2)]})["messages"]
    history[-1]["content"][-1] |= MARKER
    request = read(messages, {"messages": history})
    result, ask = json.loads(messages.side_call(request, entries(request)[:-2], "Sum up.", 100))["messages"][-1][
        "content"
    ]
    assert (result["type"], result["cache_control"]) == ("tool_result", MARKER["cache_control"])
    assert ask == {"type": "text", "text": "Sum up."}


def test_a_marker_on_a_message_that_the_summary_reads_stays_where_it_is():
    history = [marked("A long manual."), assistant(), *talk(2), user()]
    request = read(chat, {"messages": history})
    assert json.loads(chat.side_call(request, entries(request)[:-1], "Sum up.", 100))["messages"][:-1] == history[:-1]


def test_a_summary_is_labelled_with_whose_it_is_and_not_with_the_job_of_the_turn():
    owner = {"user_id": "ann", "team": "support", "tags": ["prod"]}
    assert side_call(responses, metadata=owner | {"job_id": "4417"})["metadata"] == owner
