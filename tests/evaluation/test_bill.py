"""The logs here are billed by a made-up provider: 10,000 tokens of system prompt, and 1.5 for each of Foldline's."""

import pytest

from foldline.core.usage import Usage
from foldline.evaluation.recordings.recording import LoggedTurn, Recording
from foldline.evaluation.replay.bill import Bill
from tests.histories import tool_loop, user

FIXED, RATIO = 10_000, 1.5
MESSAGES = [user("Read them all."), *tool_loop(12, 2000)]
CONVERSATION = Recording("", MESSAGES, {}).conversation("")
LENGTHS = range(1, len(MESSAGES), 2)
LAST, BEFORE_LAST = LENGTHS[-1], LENGTHS[-2]


def size(length):
    return FIXED + round(RATIO * CONVERSATION.totals[length])


def logged(prompt, read, **fields):
    return LoggedTurn(usage=Usage(prompt, 50, read, prompt - read), **fields)


def recording(changes=()):
    turns = {n: logged(size(n), size(n - 2) if n > 1 else 0) for n in LENGTHS}
    return Recording("", MESSAGES, {}, logged=turns | dict(changes))


def bill_of(changes=()):
    return Bill.of(recording(changes), CONVERSATION)


def last_turn(bill, history, cached):
    return list(bill.calls_with({LAST: Usage(history, 0, cached)}, fixed=0))[-1][1]


def test_the_unlogged_part_and_the_providers_count_are_read_from_the_usage():
    bill = bill_of()
    assert (bill.fixed, bill.ratio) == pytest.approx((FIXED, RATIO), rel=0.001)
    assert bill.as_sent(recording(), "", 200_000).conversation("").fixed == pytest.approx(FIXED / RATIO, abs=50)
    assert bill.as_sent(recording(), "", 16_000).conversation("").fixed < 200


def test_the_clients_own_prompt_is_billed_as_the_log_says():
    odd = LoggedTurn(usage=Usage(size(LAST), 7, 1234, 567, 89))
    assert last_turn(bill_of({LAST: odd}), CONVERSATION.totals[LAST], 0) == odd.usage


def test_a_fold_reads_only_the_fixed_part_and_a_later_turn_all_that_was_sent_before():
    assert last_turn(bill_of(), 4000, 0) == Usage(16_000, 50, 10_000, 6000)
    assert last_turn(bill_of(), 4000, 3000) == Usage(16_000, 50, 14_500, 1500)


def test_a_miss_in_the_log_is_a_miss_for_any_prompt():
    assert last_turn(bill_of({LAST: logged(size(LAST), 0)}), 4000, 3000) == Usage(16_000, 50, 0, 16_000)


@pytest.mark.parametrize(("summary", "calls"), [("So far.", 1), ("", 1), (None, 0)])
def test_the_whole_history_is_billed_past_the_clients_own_compaction(summary, calls):
    bill = bill_of({BEFORE_LAST: logged(12_000, FIXED, summary=summary), LAST: logged(15_000, 12_000)})
    assert len(list(bill.own_calls())) == len(LENGTHS) + calls
    whole = last_turn(bill, CONVERSATION.totals[LAST], CONVERSATION.totals[BEFORE_LAST])
    assert (whole.input, whole.cache_read) == pytest.approx((size(LAST), size(BEFORE_LAST)), rel=0.01)


def test_a_miss_after_the_clients_compaction_loses_the_whole_of_a_longer_prompt():
    bill = bill_of({BEFORE_LAST: logged(12_000, FIXED, summary="So far."), LAST: logged(15_000, 0)})
    assert last_turn(bill, CONVERSATION.totals[LAST], CONVERSATION.totals[BEFORE_LAST]).cache_read == 0


def test_a_few_missed_tokens_stay_a_few_where_the_compacted_prompt_is_smaller_than_the_first():
    bill = bill_of({BEFORE_LAST: logged(7000, 0, summary="So far."), LAST: logged(10_000, 6990)})
    whole = last_turn(bill, CONVERSATION.totals[LAST], CONVERSATION.totals[BEFORE_LAST])
    assert bill.fixed < 7000 and whole.cache_read == pytest.approx(size(BEFORE_LAST), rel=0.02)
