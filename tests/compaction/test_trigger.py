import pytest

from foldline.compaction.thresholds import budget_for, with_auto_target
from foldline.compaction.trigger import cause_to_fold, next_fold_at, summary_pays
from foldline.config.policy import Policy
from foldline.core.budget import Budget, Limits
from foldline.core.checkpoint import BLANK_CHECKPOINT, Checkpoint
from foldline.costs.rates import Rates
from tests.histories import assistant, big, calls, read, result, system, tool_loop, user

AUTO, ROOMY = Policy(threshold="auto"), Budget(10**6, 10**6, 4000)
FOLDED_BEFORE = Checkpoint(folded_at=1)
HISTORY = [user(), *tool_loop(80, tokens=1000)]


def next_fold(rates, budget=ROOMY, checkpoint=FOLDED_BEFORE):
    """After how many steps of a thousand tokens."""
    due = (n for n in range(1, 80) if cause_to_fold(read(HISTORY[: 2 * n + 1]), checkpoint, budget, AUTO, rates))
    return next(due, None)


def due(history, checkpoint=FOLDED_BEFORE, budget=ROOMY, policy=AUTO, **rates):
    return cause_to_fold(read(history), checkpoint, budget, policy, Rates(**rates))


def reading(*texts):
    return [message for text in texts for message in (calls("read"), result(text))]


def test_in_a_chat_a_fold_comes_when_the_needless_reads_have_outgrown_its_write():
    # Writing 4,000 tokens anew costs as much as reading 46,000, and counts as 80,500. Beyond the 4 turns that stay, the
    # nth prompt holds n more, and 1 + 2 + ... + 13 is the first such sum over 80.5.
    chat = [user(), *(message for n in range(30) for message in (assistant(big(1000, f"a{n}")), user("Go on.")))]
    assert next(n for n in range(1, 30) if due(chat[: 2 * n + 1])) == pytest.approx(4 + 13, abs=1)


def test_an_agent_also_pays_for_a_turn_in_which_it_reads_again():
    # That turn costs 400 + 7,375 + 500, so the price is that of reading 163,000. With its call, a step is about 1,100
    # tokens. Nine of them are needed, and then 1 + 2 + ... + 17 steps is the first sum over the price.
    assert next_fold(Rates(), checkpoint=BLANK_CHECKPOINT) == pytest.approx(9 + 17, abs=1)


def test_the_next_fold_waits_longer_the_more_was_read_again_after_the_last():
    files = [big(1000, f"file{n}") for n in range(20)]
    before = [user(), *reading(*files)]
    folded = Checkpoint(start=len(before), folded_at=len(before))

    def steps_until_due(reread):
        after = [*reading(*files[:reread]), *tool_loop(60, tokens=1000)]
        return next(n for n in range(1, 60) if due([*before, *after[: 2 * n]], folded))

    assert (
        steps_until_due(0) < next_fold(Rates(), checkpoint=BLANK_CHECKPOINT) < steps_until_due(10) < steps_until_due(20)
    )
    assert steps_until_due(20) > 20 + 20  # all that it read again was there for as long as it took to read


@pytest.mark.parametrize(
    ("reread", "limit", "cause"), [(0, 14_000, "threshold"), (6, 14_000, None), (6, 11_000, "threshold")]
)
def test_at_the_threshold_an_agent_that_goes_in_circles_gets_what_room_there_is(reread, limit, cause):
    files = [big(1000, f"file{n}") for n in range(18)]
    before = [user(), *reading(*files[:6])]
    history = [*before, *reading(*files[:reread], *files[6 + reread :])]
    folded = Checkpoint(start=len(before), folded_at=len(before))
    assert 11_000 < folded.size(read(history)) < 14_000
    assert due(history, folded, Budget(limit, 10_000, 3000), Policy()) == cause


def test_a_fold_comes_early_as_a_request_arrives_and_then_leaves_the_first_steps_alone():
    asked = [*HISTORY[: 2 * (next_fold(Rates()) - 3) + 1], assistant("Done."), user("Now the lexer.")]
    assert due(asked[:-2]) is None
    assert due(asked) == "pays"
    assert [due([*asked, *tool_loop(steps, tokens=1000)]) for steps in range(1, 5)] == [None, None, "pays", "pays"]


def test_a_fold_that_rewrites_the_system_prompt_too_is_put_off():
    budget = Budget(10**6, 10**6, 24_000)
    history = [system(big(20_000, "rule")), *HISTORY[: 2 * (next_fold(Rates()) + 4) + 1]]
    assert due(history, budget=budget) == "pays"
    assert due(history, budget=budget, fixed_stays_cached=False) is None


@pytest.mark.parametrize("rates", [Rates(), Rates(write=2), Rates(write=1)])
def test_a_conversation_that_ends_on_its_first_fold_has_paid_at_most_the_stated_share_more(rates):
    def loss_at(steps):
        sizes = [read(HISTORY[: 2 * n + 1]).tokens for n in range(steps + 1)]
        alone = rates.read * sum(sizes[:-1]) + rates.write * sizes[-1]
        return (rates.write * budget.target - rates.read * sizes[-1]) / alone

    budget = ROOMY._replace(target=18_000)  # so much to rewrite that the risk is what holds the fold back
    steps = next_fold(rates, budget, BLANK_CHECKPOINT)
    assert loss_at(steps) <= 0.075 < loss_at(steps - 1)


@pytest.mark.parametrize("checkpoint", [BLANK_CHECKPOINT, FOLDED_BEFORE])
def test_a_fold_is_foreseen_to_within_two_steps(checkpoint):
    steps = next_fold(Rates(), checkpoint=checkpoint)
    foreseen = next_fold_at(read(HISTORY[: 2 * (steps - 3) + 1]), checkpoint, ROOMY, AUTO, Rates())
    assert foreseen == pytest.approx(read(HISTORY[: 2 * steps + 1]).tokens, abs=2000)


def test_dear_reads_bring_a_fold_forward_and_dear_writes_put_it_off():
    assert next_fold(Rates(read=0.5, write=1)) < next_fold(Rates()) < next_fold(Rates(write=2))


def test_even_with_no_cache_a_fold_must_remove_something():
    budget = ROOMY._replace(target=30_000)
    steps = next_fold(Rates(read=1, write=1), budget)
    already_read = [read(HISTORY[: 2 * n + 1]).tokens for n in (steps - 2, steps - 1)]
    assert already_read[0] < 1.1 * budget.target <= already_read[1]


def test_the_threshold_holds_where_no_fold_would_pay():
    assert next_fold(Rates(read=0)) is None
    steps = next_fold(Rates(read=0), Budget(30_000, 20_000, 4000))
    assert read(tool_loop(steps - 1, tokens=1000)).tokens < 20_000 < read(tool_loop(steps, tokens=1000)).tokens


def test_under_auto_the_size_after_a_fold_follows_the_history_and_not_the_window():
    def target(steps, window):
        conversation = read([user(), *tool_loop(steps, tokens=1000)])
        return with_auto_target(conversation, AUTO, budget_for(AUTO, Limits(window), conversation.fixed, None)).target

    assert target(20, 200_000) == target(20, 1_000_000) < target(80, 1_000_000) < 15_000


def test_the_output_of_a_summary_counts_in_whether_it_pays():
    conversation, dear = read(HISTORY), Rates(output=50)
    assert summary_pays(conversation, BLANK_CHECKPOINT, dear, summary_tokens=0, already_summarised=0)
    assert summary_pays(conversation, BLANK_CHECKPOINT, Rates(output=0), summary_tokens=2000, already_summarised=0)
    assert not summary_pays(conversation, BLANK_CHECKPOINT, dear, summary_tokens=2000, already_summarised=0)
