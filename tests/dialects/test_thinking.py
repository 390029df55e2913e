import json

import pytest

from foldline.dialects import chat
from foldline.dialects.anthropic import messages
from tests.dialects.formats import messages_offences
from tests.dialects.provider import UNSIGNED
from tests.dialects.reading import entries, folded, read
from tests.histories import assistant, calls, result, user

THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2lnbmVk"}
REDACTED = {"type": "redacted_thinking", "data": "c2VhbGVk"}
CALL = {"type": "tool_use", "id": "t", "name": "read", "input": {}}
RESULT = user([{"type": "tool_result", "tool_use_id": "t", "content": "ok"}])
MANUAL = {
    "thinking": {"type": "enabled", "budget_tokens": 2000},
    "context_management": {"edits": [{"type": "clear_thinking_20251015"}, {"type": "clear_tool_uses_20250919"}]},
}
ROUND = [user(), assistant([THOUGHT, CALL]), RESULT, assistant([CALL]), RESULT]


def test_thinking_from_before_a_fold_goes_and_later_thinking_stays():
    history = [user(), assistant([THOUGHT, REDACTED, CALL]), RESULT, assistant([THOUGHT, CALL]), RESULT]
    forwarded = folded(messages, {"messages": history, "thinking": {"type": "adaptive"}}, folded_at=3)
    assert forwarded["messages"] == [user(), assistant([CALL]), *history[2:]]
    assert forwarded["thinking"] == {"type": "adaptive"}


def test_a_message_of_nothing_but_thinking_goes_whole():
    assert folded(messages, {"messages": [user(), assistant([THOUGHT]), user()]})["messages"] == [user(), user()]


def test_thinking_that_no_signature_binds_stays():
    unsigned = [user(), assistant([THOUGHT | {"signature": ""}, CALL]), RESULT]
    assert folded(messages, {"messages": unsigned, **MANUAL}) == {"model": "m", "messages": unsigned, **MANUAL}
    assert folded(messages, {"messages": ROUND, "model": "deepseek-v4"})["messages"] == ROUND


@pytest.mark.parametrize("start", [0, 3])
def test_manual_thinking_is_off_for_the_rest_of_a_round_that_lost_its_opening(start):
    request = read(messages, {"messages": ROUND, "max_tokens": 3000, **MANUAL})
    kept = entries(request, start)
    for data in (request.rewritten(kept), messages.side_call(request, kept, "Sum up.", 100)):
        body = json.loads(data)
        assert "thinking" not in body
        assert body["context_management"] == {"edits": [{"type": "clear_tool_uses_20250919"}]}
        assert not messages_offences(body)


def test_manual_thinking_resumes_with_the_next_message_of_the_person():
    later = [*ROUND, assistant(), user(), assistant([THOUGHT, CALL]), RESULT]
    for history in (later[:-2], later):
        assert MANUAL.items() <= folded(messages, {"messages": history, **MANUAL}, 3, folded_at=5).items()


def test_a_side_call_leaves_room_for_a_manual_budget():
    request = read(messages, {"messages": [user()], **MANUAL})
    assert json.loads(messages.side_call(request, entries(request), "Sum up.", 100))["max_tokens"] == 2100


def test_claude_reached_in_chat_format_loses_only_its_signed_thinking():
    claude = {"type": "reasoning.text", "text": "Hm.", "signature": "s", "format": "anthropic-claude-v1"}
    gemini = {"type": "reasoning.encrypted", "data": "d", "format": "google-gemini-v1"}
    others = calls("read") | {"reasoning_content": "Hm.", "reasoning_details": [gemini], "extra_content": {"data": 1}}
    history = [user(), calls("read") | {"thinking_blocks": [THOUGHT], "reasoning_details": [claude]}, result()]
    forwarded = folded(chat, {"messages": [*history, others, result()], **MANUAL})
    assert forwarded["messages"] == [user(), calls("read"), result(), others, result()]
    assert "thinking" not in forwarded


def test_a_refused_signature_is_told_from_other_errors():
    assert messages.unsigned(400, UNSIGNED.encode())
    assert chat.unsigned(400, json.dumps({"error": {"metadata": {"raw": UNSIGNED}}}).encode())
    assert not messages.unsigned(400, b"prompt is too long: 9 tokens > 8 maximum")
    assert not chat.unsigned(400, b"Function call is missing a thought_signature in functionCall parts.")
