"""What a fold made an agent read again is left out of the baseline. A token costs a dollar, or a tenth if cached."""

import pytest

from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Call, Conversation, Message
from foldline.core.usage import Usage
from foldline.reports.counting.accounts import Accounts
from tests.histories import big
from tests.reports.examples import settings, turn

FIRST_FOLD = Checkpoint(start=5, folded_at=7)  # of two files, when three have been read
SECOND_FOLD = Checkpoint(start=9, folded_at=11)  # of four files, when five have been read


def having_read(files, checkpoint=FIRST_FOLD, *, agent="claude", task="Tidy up.", scale=1, **fields):
    """A task of 100 tokens, then a call of 10 and a result of 990 for each file. Folding has freed 2,000.

    The upstream counts `scale` times as many, and has cached all but the last step.
    """
    messages = [Message("user", task, 100)]
    for file in files:
        messages.append(Message("assistant", "", 10, calls=(Call("id", "Read", file),)))
        messages.append(Message("tool", big(90, file), 990, call_id="id", continues_step=True))
    conversation = Conversation(len, agent=agent).extended(messages)
    before = scale * conversation.tokens
    after = before - scale * 2000
    usual = {"action": "reused", "before": before, "after": after, "usage": Usage(after, 0, after - scale * 1000)}
    return turn(conversation=conversation, checkpoint=checkpoint, **usual | fields)


def of_each(name, *turns):
    accounts = Accounts(settings())
    return [accounts.sums(event).get(name, 0) for event in turns]


def test_the_baseline_skips_the_turn_that_read_again_and_never_carries_its_result():
    turns = map(having_read, ["abc", "abca", "abcad"])
    assert of_each("baseline_tokens", *turns) == [3100, 0, 5100 - 990]


def test_what_was_read_again_adds_up_across_folds():
    later = [having_read(files, SECOND_FOLD) for files in ("abcad", "abcadb", "abcadbe")]
    assert of_each("baseline_tokens", having_read("abca"), *later) == [0, 5100 - 990, 0, 7100 - 2 * 990]


@pytest.mark.parametrize("scale", [1, 2])
def test_the_baseline_reads_from_the_cache_only_what_it_would_have_sent(scale):
    _, dollars = of_each("baseline", having_read("abca", scale=scale), having_read("abcad", scale=scale))
    assert dollars == pytest.approx(scale * ((4100 - 990) * 0.1 + 1000))


def test_a_re_read_that_the_client_took_back_no_longer_counts():
    _, dollars = of_each("baseline", having_read("abca"), having_read("abcd"))
    assert dollars == pytest.approx(3100 * 0.1 + 1000)


def test_the_baseline_skips_a_turn_that_read_again_even_if_it_had_to_be_retried():
    assert of_each("baseline_tokens", having_read("abca", status=529), having_read("abca")) == [0, 0]


@pytest.mark.parametrize("fields", [{"action": "shadow"}, {"agent": ""}], ids=["shadow mode", "no coding agent"])
def test_a_repeated_result_is_billed_to_the_baseline_where_no_fold_is_known_to_have_caused_it(fields):
    assert of_each("baseline_tokens", having_read("abca", **fields)) == [4100]


@pytest.mark.parametrize("task", ["A summary of the work so far.", "Tidy up."], ids=["new opening", "same opening"])
def test_re_reads_end_with_the_history_that_held_them(task):
    """The client has compacted for itself or begun again, and its conversation has kept its label."""
    new_history = having_read("vwxyz", SECOND_FOLD, task=task)
    assert of_each("baseline_tokens", having_read("abca"), new_history) == [0, 5100]


def test_histories_that_take_turns_under_one_label_each_have_their_own_re_reads():
    other = having_read("vwxyz", SECOND_FOLD, task="Look around.")
    turns = having_read("abca"), other, having_read("abcad"), other, having_read("abcade")
    assert of_each("baseline_tokens", *turns) == [0, 5100, 5100 - 990, 5100, 6100 - 990]


def test_a_rewind_to_an_earlier_fold_does_not_count_its_re_reads_twice():
    turns = having_read("abca"), having_read("abcad", SECOND_FOLD), having_read("abcaz")
    assert of_each("baseline_tokens", *turns) == [0, 5100 - 990, 5100 - 990]


def test_a_replica_that_missed_the_re_read_still_bills_the_baseline_for_the_next_turn():
    assert of_each("baseline_tokens", having_read("abcad")) == [5100 - 990]
    assert of_each("baseline_tokens", having_read("abc"), having_read("abcad")) == [3100, 5100 - 990]
