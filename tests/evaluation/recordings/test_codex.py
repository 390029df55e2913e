import pytest

from foldline.core.usage import Usage
from tests.evaluation.logs import iso, lines, outline, read


def said(role, words):
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": words}]}


CALL = {"type": "function_call", "name": "shell", "call_id": "c", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "c", "output": "a.py"}
THOUGHT = {"type": "reasoning", "summary": [], "encrypted_content": "sealed"}
ASK, DONE = said("user", "List."), said("assistant", "Done.")
OUTLINE = ["user: List.", "assistant: shell", "tool: a.py", "assistant: Done."]


def count(prompt, total):
    usage = {"input_tokens": prompt, "cached_input_tokens": prompt // 2, "output_tokens": 5}
    info = {"total_token_usage": {"input_tokens": total}, "last_token_usage": usage, "model_context_window": 258_400}
    return "event_msg", {"type": "token_count", "info": info}


def rollout(*entries):
    head = [("session_meta", {"id": "s", "base_instructions": {"text": "Be brief."}}), ("turn_context", {"model": "m"})]
    rows = (entry if isinstance(entry, tuple) else ("response_item", entry) for entry in (*head, *entries))
    return lines({"timestamp": iso(n), "type": kind, "payload": payload} for n, (kind, payload) in enumerate(rows))


FIRST, SECOND, EMPTY = count(100, 100), count(200, 300), ("event_msg", {"type": "token_count", "info": None})


@pytest.mark.parametrize(
    "entries",
    [
        pytest.param([ASK, FIRST, THOUGHT, CALL, OUTPUT, SECOND, DONE], id="before its items"),
        pytest.param([ASK, THOUGHT, CALL, OUTPUT, FIRST, DONE, SECOND], id="after the results"),
        pytest.param([ASK, EMPTY, CALL, FIRST, OUTPUT, FIRST, DONE, SECOND, SECOND], id="repeated"),
    ],
)
def test_each_count_is_given_to_its_own_answer(tmp_path, entries):
    [recording] = read(tmp_path, rollout(*entries))
    assert outline(recording) == ["system: Be brief.", *OUTLINE]
    assert {n: turn.usage for n, turn in recording.logged.items()} == {2: Usage(100, 5, 50), 4: Usage(200, 5, 100)}
    assert (recording.model, recording.client.window) == ("m", 258_400)


def test_a_rollout_of_bare_items_is_read(tmp_path):
    output = OUTPUT | {"output": {"content": "a.py", "success": True}}
    rows = [{"id": "s", "timestamp": iso(0)}, {"record_type": "state"}, ASK, THOUGHT, CALL, output, DONE]
    assert outline(read(tmp_path, lines(rows))[0]) == OUTLINE


def test_its_own_compaction_is_noted_and_is_no_turn(tmp_path):
    compacted = "compacted", {"message": "Another model wrote: Listed.", "replacement_history": [ASK]}
    entries = ASK, CALL, OUTPUT, FIRST, said("assistant", "Listed."), SECOND, compacted, DONE, count(40, 340)
    [recording] = read(tmp_path, rollout(*entries))
    assert outline(recording)[1:] == OUTLINE
    assert (recording.logged[4].summary, recording.logged[4].usage.input) == ("Another model wrote: Listed.", 40)


def test_a_rollback_undoes_the_persons_latest_turns(tmp_path):
    undone = said("user", "Delete it."), said("user", "<environment_context>"), said("assistant", "Gone.")
    back = "event_msg", {"type": "thread_rolled_back", "num_turns": 1}
    [recording] = read(tmp_path, rollout(ASK, CALL, OUTPUT, DONE, *undone, back, said("user", "Keep it.")))
    assert outline(recording)[1:] == [*OUTLINE, "user: Keep it."]
