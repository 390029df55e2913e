"""Which call each result answers."""

from foldline.core.conversation import call_result_pairs
from tests.histories import assistant, calls, read, result, user


def with_one_id(message):
    return message | {"tool_calls": [call | {"id": "call_0"} for call in message["tool_calls"]]}


def paired(history):
    return [(pair.call.name, pair.call_index, pair.result_index) for pair in call_result_pairs(read(history).messages)]


def test_results_are_paired_by_id_in_any_order():
    history = [user(), calls("ask", "fetch"), result(n=1), result(n=0)]
    assert paired(history) == [("fetch", 1, 2), ("ask", 1, 3)]


def test_an_id_that_is_used_again_belongs_to_the_latest_step():
    history = [user(), calls("never_answered"), user(), calls("fetch"), result()]
    assert paired(history) == [("fetch", 3, 4)]


def test_calls_with_one_id_are_answered_in_order_but_not_for_certain():
    conversation = read([user(), with_one_id(calls("ask", "fetch")), result(), result()])
    assert [conversation.call_of(index).name for index in (2, 3)] == ["ask", "fetch"]
    assert [conversation.pair_of(index).certain for index in (2, 3)] == [False, False]


def test_calls_of_one_tool_leave_no_doubt_about_the_tool():
    conversation = read([user(), with_one_id(calls("fetch", "fetch")), result(), result()])
    assert conversation.pair_of(3).certain


def test_a_background_tool_may_answer_again_many_steps_later():
    conversation = read([user(), calls("build"), result("Started."), assistant(), user(), result("Built.")])
    assert [conversation.pair_of(index).follow_up for index in (2, 5)] == [False, True]
    assert conversation.call_of(5).name == "build"


def test_a_result_without_a_call_has_no_pair():
    conversation = read([user(), result(), calls("read"), result()])
    assert [conversation.pair_of(index) is None for index in range(4)] == [True, True, True, False]
