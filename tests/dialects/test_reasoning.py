"""Reasoning is counted where the provider reads it, and nowhere else."""

import json

import pytest

from foldline.config.settings import RequestLimits
from foldline.dialects import chat
from foldline.dialects.anthropic import messages
from foldline.dialects.parsing.reader import Reader
from foldline.dialects.responses import responses
from tests.dialects.reading import read
from tests.histories import assistant, big, calls, result, tool_loop, turns, user
from tests.standin import action, completion, size_of

THOUGHT = big(2000)
SIGNED = {"type": "thinking", "thinking": THOUGHT, "signature": "c2ln"}
ANSWERS = {
    "reasoning_content": (chat, [assistant(reasoning_content=THOUGHT)]),
    "reasoning": (chat, [assistant(reasoning=THOUGHT, reasoning_details=[{"text": THOUGHT}])]),
    "tags": (chat, [assistant(f"<think>{THOUGHT}</think>Done.")]),
    "block": (messages, [assistant([SIGNED, {"type": "text", "text": "Done."}])]),
    "item": (responses, [{"type": "reasoning", "summary": [{"text": THOUGHT}]}, assistant()]),
}


def times_counted(form, *later, **fields):
    dialect, answer = ANSWERS[form]
    return round(read(dialect, {dialect.HISTORY: [user(), *answer, *later], **fields}).conversation.tokens / 2000)


@pytest.mark.parametrize("form", ANSWERS)
def test_it_counts_once_until_the_person_writes_again(form):
    assert (times_counted(form), times_counted(form, user())) == (1, 0)


@pytest.mark.parametrize(
    ("form", "fields", "times"),
    [
        ("item", {"model": "gpt-5.6"}, 1),
        ("item", {"model": "gpt-5.6", "reasoning": {"context": "auto"}}, 1),
        ("item", {"model": "gpt-5.6", "reasoning": {"context": "current_turn"}}, 0),
        ("item", {"model": "gpt-5.5", "reasoning": {"context": "all_turns"}}, 1),
        ("block", {"model": "claude-sonnet-4-6"}, 1),
        ("block", {"model": "claude-haiku-4-5"}, 0),
        ("block", {"context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]}}, 1),
        ("reasoning_content", {"model": "deepseek-v4-pro"}, 0),
        ("reasoning_content", {"model": "deepseek-v4-pro", "tools": [{"name": "read"}]}, 1),
        ("reasoning_content", {"model": "glm-4.7", "thinking": {"clear_thinking": False}}, 1),
        ("reasoning_content", {"chat_template_kwargs": {"preserve_thinking": True}}, 1),
    ],
)
def test_earlier_reasoning_counts_where_the_model_or_the_request_keeps_it(form, fields, times):
    assert times_counted(form, user(), **fields) == times


def test_a_remembered_history_is_counted_as_a_new_one_would_be():
    reader, history = Reader(RequestLimits(), 1 << 22), []
    for _ in range(3):
        history += [user(), calls("read") | {"reasoning": THOUGHT}, result(), assistant(reasoning=THOUGHT)]
    requests = turns(history)
    for request in (*requests, *reversed(requests)):
        for fields in ({}, {"preserve_thinking": True}, {}):
            body = {"model": "m", "messages": request, **fields}
            assert reader.read(chat, json.dumps(body).encode()).conversation == read(chat, body).conversation


def test_a_short_chat_with_long_reasoning_is_not_folded_and_shows_no_saving(start, standin):
    history = [m for n in range(20) for m in (user(f"Question {n}."), assistant(big(50), reasoning=THOUGHT))]
    responses = start().play([*history, user()])
    assert set(map(action, responses)) == {"none"}
    told = int(responses[-1].headers["x-compaction-tokens-before"])
    assert told == pytest.approx(size_of(standin.turns[-1].messages), rel=0.02)


def test_reasoning_that_the_upstream_leaves_out_is_not_taken_for_a_cut_prompt(start, standin):
    async def reading_no_reasoning(_, seen):
        return completion("Done.", size_of(seen.messages))

    standin.listed, standin.on_turn = 100_000, reading_no_reasoning
    history = [user(), *(m | {"reasoning": THOUGHT} if m["role"] == "assistant" else m for m in tool_loop(4))]
    assert "x-compaction-degraded" not in start().chat(history).headers
