import json

import pytest

from foldline.core.usage import Usage
from foldline.dialects.anthropic import messages
from tests.dialects.formats import messages_offences
from tests.dialects.reading import NOTE, entries, folded, messages_of, read, steps
from tests.histories import assistant, user


def text(words):
    return {"type": "text", "text": words}


def uses(*ids):
    return assistant([{"type": "tool_use", "id": id, "name": "read", "input": {"path": id}} for id in ids])


def answer(id, content="ok", **fields):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **fields}


HISTORY = [user(), uses("a", "b"), user([answer("a"), answer("b", [text("no")], is_error=True), text("Stop.")])]


def test_each_result_is_a_message_and_the_words_after_them_start_a_step():
    read = [(m.role, m.text, m.call_id, m.failed, m.continues_step) for m in messages_of(messages, HISTORY)[2:]]
    assert read == [
        ("tool", "ok", "a", False, True),
        ("tool", "no", "b", True, True),
        ("user", "Stop.", None, False, False),
    ]


def test_one_result_is_replaced_and_its_neighbours_are_not():
    forwarded = folded(messages, {"messages": HISTORY}, replaced={3: "Cut."}, inserted={4: "Recalled."})
    blocks = [answer("a"), answer("b", "Cut.", is_error=True), text("Recalled.\n\nStop.")]
    assert forwarded["messages"] == [*HISTORY[:2], user(blocks)]


def test_results_are_folded_away_from_the_words_beside_them():
    assert folded(messages, {"messages": HISTORY}, 4)["messages"] == [user([text(f"{NOTE}\n\nStop.")])]


def test_a_reminder_that_comes_with_results_is_not_the_person():
    history = [user(), uses("a"), user([answer("a"), text("<system-reminder>Mind the list.</system-reminder>")])]
    assert read(messages, {"messages": history}).conversation.last_index_of("user") == 0
    assert steps(messages, history) == [0, 1]


def test_a_tool_of_the_provider_stays_with_a_result_that_comes_a_message_later():
    running = assistant([{"type": "server_tool_use", "id": "s"}, *uses("a")["content"]])
    finished = assistant([{"type": "code_execution_tool_result", "tool_use_id": "s"}])
    assert steps(messages, [user(), running, user([answer("a")]), finished]) == [0, 1]


def test_a_native_compaction_outlives_the_call_beside_it():
    block = {"type": "compaction", "content": "So far.", "signature": "s"}
    history = [assistant([block, *uses("a")["content"]]), user([answer("a")]), assistant(), user("Now.")]
    assert [message.permanent for message in messages_of(messages, history)[:2]] == [True, False]
    forwarded = folded(messages, {"messages": history}, 4, kept=(0,))
    assert forwarded["messages"] == [assistant([block]), user(f"{NOTE}\n\nNow.")]
    assert not messages_offences(forwarded)


@pytest.mark.parametrize(
    ("fields", "relayed"),
    [
        ({"context_management": {"edits": [{"type": "compact_20260112"}]}}, True),
        ({"compaction": {"type": "summarize"}}, True),
        ({"thread": {"type": "continue"}}, True),
        ({"context_management": {"edits": [{"type": "clear_thinking_20251015"}]}}, False),
    ],
)
def test_a_history_that_the_provider_bounds_is_relayed(fields, relayed):
    assert messages.relayed(fields) == relayed


def test_usage_includes_the_cached_tokens():
    used = {"input_tokens": 5, "cache_read_input_tokens": 70, "cache_creation_input_tokens": 25, "output_tokens": 1}
    start = messages.usage({"type": "message_start", "message": {"usage": used}})
    assert start.updated(messages.usage({"usage": {"output_tokens": 9}})) == Usage(100, 9, 70, 25)


def test_a_side_call_keeps_the_cached_prefix_and_asks_after_the_results():
    kept = {"system": "Be brief.", "tools": [{"name": "read", "input_schema": {}}], "metadata": {"user_id": "u"}}
    dropped = {"stream": True, "stop_sequences": ["x"]}
    request = read(messages, {"messages": HISTORY, **kept, **dropped})
    body = json.loads(messages.side_call(request, entries(request), "Sum up.", 100))
    history = [*HISTORY[:2], user([*HISTORY[2]["content"], text("Sum up.")])]
    assert body == {"model": "m", "max_tokens": 100, "messages": history, **kept}


TABS = {"type": "browser_state", "tabs": [{"tab_id": str(n), "title": "Invoices", "url": "a.org"} for n in range(80)]}
PAGE = {"type": "text", "text": "The text of the page."}
STUB = {"type": "text", "text": "Left out."}


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ([TABS], [TABS]),
        ([PAGE, TABS], [STUB, TABS]),
        ([PAGE, {"type": "desktop_state", "windows": 2}], [STUB, {"type": "desktop_state", "windows": 2}]),
        ([PAGE, {"type": "table", "rows": ["a b"] * 900}], "Left out."),
    ],
    ids=["tabs alone", "a page", "a small unknown block", "a large unknown block"],
)
def test_replacing_a_result_leaves_the_blocks_that_the_provider_may_insist_on(given, sent):
    call = {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "navigate", "input": {}}]}
    history = [user(), call, user([{"type": "tool_result", "tool_use_id": "t", "content": given}])]
    body = folded(messages, {"messages": history}, replaced={2: "Left out."})
    assert body["messages"][2]["content"][0]["content"] == sent
    assert (messages_of(messages, history)[2].unreplaceable_tokens > 500) == (TABS in given)
