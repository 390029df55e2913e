import json

import pytest

from foldline.core.errors import Refusal
from foldline.core.usage import Usage
from foldline.dialects.responses import responses
from foldline.dialects.responses.items import user_turn
from tests.dialects.formats import responses_offences
from tests.dialects.reading import NOTE, entries, folded, messages_of, read, steps
from tests.histories import assistant, system, user

REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VhbA=="}


def call(id="a", kind="function_call", **fields):
    return {"type": kind, "call_id": id, **(fields or {"name": "read", "arguments": "{}"})}


def output(id="a", kind="function_call", output="ok"):
    return {"type": f"{kind}_output", "call_id": id, "output": output}


def test_the_items_of_one_response_and_their_outputs_are_one_step():
    history = [user(), REASONING, assistant(), call(), call("b"), output(), output("b"), REASONING, assistant(), user()]
    assert steps(responses, history) == [0, 1, 7, 9]


@pytest.mark.parametrize("kind", ["custom_tool_call", "shell_call", "computer_call", "a_call_of_next_year"])
def test_anything_with_a_call_id_is_paired(kind):
    pair = [call(kind=kind, action={"do": "it"}), output(kind=kind)]
    assert steps(responses, [user(), *pair, *pair]) == [0, 1, 3]
    assert read(responses, {"input": pair}).conversation.call_of(1).arguments == '{"do":"it"}'


def test_no_cut_falls_between_a_call_and_an_output_that_comes_late():
    history = [user(), call(), call("b"), output(), user(), assistant(), output("b"), assistant()]
    assert steps(responses, history) == [0, 1, 7]


def test_a_reminder_does_not_make_the_newest_results_old():
    assert steps(responses, [user(), call(), output(), {"type": "current_time_reminder"}]) == [0, 1]


def test_an_approval_stays_with_its_request_and_its_call():
    asked = {"type": "mcp_approval_request", "id": "r", "name": "pay", "arguments": "{}"}
    given = {"type": "mcp_approval_response", "approval_request_id": "r", "approve": True}
    assert steps(responses, [user(), asked, given, {"type": "mcp_call", "approval_request_id": "r"}]) == [0, 1]


def test_a_replaced_output_keeps_the_shape_of_its_type():
    run = {"stdout": "out", "stderr": "err", "outcome": {"type": "exit", "exit_code": 1}}
    history = [call(), output(output=[{"type": "input_text", "text": "a"}]), output(kind="shell_call", output=[run])]
    assert [(m.text, m.failed) for m in messages_of(responses, history)[1:]] == [("a", False), ("out\nerr", True)]
    forwarded = folded(responses, {"input": history}, replaced={1: "Cut.", 2: "Cut."})["input"]
    assert [item["output"] for item in forwarded[1:]] == ["Cut.", [run | {"stdout": "Cut.", "stderr": ""}]]


def test_an_output_that_cannot_be_text_is_not_offered_for_pruning():
    shot = output(kind="computer_call", output={"type": "computer_screenshot", "image_url": "https://example.com/a"})
    message = messages_of(responses, [call(kind="computer_call"), shot])[1]
    assert message.role != "tool"
    assert message.tokens > 1000


def test_unknown_items_and_references_pass_whole():
    history = [user(), {"type": "web_search_call", "id": "ws"}, {"id": "msg_a"}, {"type": "item_reference", "id": "b"}]
    assert folded(responses, {"input": history})["input"] == history
    assert steps(responses, history) == [0, 1]


def test_a_native_compaction_is_permanent_and_a_trigger_stays_last():
    native, trigger = {"type": "compaction", "encrypted_content": "e"}, {"type": "compaction_trigger"}
    history = [native, user(), assistant(), trigger]
    assert [message.permanent for message in messages_of(responses, history)] == [True, False, False, False]
    assert folded(responses, {"input": history}, 4, kept=(0, 3))["input"] == [native, user_turn(NOTE), trigger]


def test_updates_of_the_settings_outlive_a_fold_and_stay_apart():
    low, high = ({"type": "configuration_update", "reasoning": {"effort": effort}} for effort in ("low", "high"))
    history = [user(), assistant(), low, user(), assistant(), high, user("Now.")]
    kept = tuple(index for index, message in enumerate(messages_of(responses, history)) if message.permanent)
    first, between, *rest = folded(responses, {"input": history}, 6, kept=kept)["input"]
    assert [first, between["role"], *rest] == [low, "user", high, user(f"{NOTE}\n\nNow.")]


@pytest.mark.parametrize(
    "fields",
    [
        {"previous_response_id": "resp_1", "input": [output()]},
        {"conversation": "conv_1"},
        {"context_management": [{"type": "compaction"}], "input": [user()]},
        {"prompt": {"id": "pmpt_1"}},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_a_request_that_does_not_hold_its_history_is_relayed(fields):
    assert responses.relayed(read(responses, fields).fields)
    assert not responses.relayed(read(responses, dict.fromkeys(fields) | {"input": [user()]}).fields)


def test_a_message_without_a_role_is_refused_by_name():
    with pytest.raises(Refusal, match=r"input\[1\]\.role"):
        read(responses, {"input": [user(), {"content": "Hi."}]})


def test_a_compacted_history_can_be_sent_back():
    request = read(responses, {"input": [system(), user(), assistant(), user("Now."), REASONING, call(), output()]})
    answer = json.loads(responses.compacted(request, entries(request, 2), Usage(7, 2)))
    assert (answer["object"], answer["usage"]["total_tokens"]) == ("response.compaction", 9)
    assert answer["output"][0]["role"] == "system"
    assert answer["output"][1:] == [user_turn(f"{NOTE}\n\nNow."), REASONING, call(), output()]
    assert not responses_offences({"input": answer["output"]})
