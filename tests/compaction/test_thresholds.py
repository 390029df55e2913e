import pytest

from foldline.compaction.thresholds import budget_for
from foldline.config.policy import Policy
from foldline.core.budget import Budget, Limits
from tests.histories import assistant, big, calls, chat, result, system, user
from tests.standin import action, size_of

WINDOW = 4000  # the stand-in's
LARGE_SYSTEM_PROMPTS = [0.75, 0.8, 0.9, 0.95]


@pytest.mark.parametrize(
    ("policy", "limits", "output_limit", "budget"),
    [
        ({}, Limits(window=101_000), 20_000, Budget(81_000, 65_000, 25_000)),
        ({}, Limits(window=8000), None, Budget(6000, 5000, 2500)),
        ({}, Limits(window=8000), 8000, Budget(6000, 5000, 2500)),
        ({}, Limits(window=8000, clamps_output_limit=True), 7000, Budget(6000, 5000, 2500)),
        ({}, Limits(window=1300), None, Budget(1200, 1160, 1060)),
        ({}, Limits(window=400_000, input=101_000), 1000, Budget(101_000, 81_000, 31_000)),
        ({}, Limits(window=10_000, ratio=1.25), 2500, Budget(6000, 5000, 2500)),
        ({"target": 0.4}, Limits(input=1_001_000), None, Budget(1_001_000, 200_000, 100_500)),
        ({"threshold": 9000, "target": 3000}, Limits(input=20_000), None, Budget(20_000, 9000, 3000)),
        ({"threshold": 9000, "target": 0.9}, Limits(input=20_000), None, Budget(20_000, 9000, 7000)),
        ({"threshold": 800}, Limits(input=20_000), None, Budget(20_000, 1200, 1075)),
    ],
)
def test_the_budget_follows_from_the_policy_and_the_limits(policy, limits, output_limit, budget):
    assert budget_for(Policy(**policy), limits, 1000, output_limit) == budget


def filling(tokens):
    """Text of almost exactly so many tokens."""
    return " ".join(["word"] * int(tokens))


def lookup(share):
    """A question, and a result that takes most of what a system prompt of this share leaves."""
    left = WINDOW * (1 - share)
    return [user("Who signed the lease?"), calls("find"), result(f"Ada signed it. {filling(left * 0.8 - 60)}")]


@pytest.mark.parametrize("threshold", [{}, {"threshold": "auto"}])
@pytest.mark.parametrize("share", LARGE_SYSTEM_PROMPTS)
def test_a_request_that_fits_behind_a_large_system_prompt_is_served_whole(start, standin, share, threshold):
    history = [system(filling(WINDOW * share)), user("Hello."), assistant("Hello."), *lookup(share)]
    assert action(start(threshold).chat(history).raise_for_status()) == "none"
    assert standin.turns[-1].messages == history


@pytest.mark.parametrize("share", LARGE_SYSTEM_PROMPTS)
def test_the_reserve_gives_way_to_the_newest_step_of_a_history_that_does_not_fit(start, standin, share):
    newest = lookup(share)
    start().chat([system(filling(WINDOW * share)), *chat(20), *newest]).raise_for_status()
    assert standin.turns[-1].messages[-2:] == newest[-2:]
    assert newest[0]["content"] in standin.turns[-1].text


@pytest.mark.parametrize("share", LARGE_SYSTEM_PROMPTS)
def test_a_long_chat_behind_a_large_system_prompt_folds_now_and_then_and_leaves_room_to_answer(start, standin, share):
    left = WINDOW * (1 - share)
    exchanges = [m for n in range(40) for m in (user(f"Ask {n}."), assistant(filling(left / 12 - 10)))]
    actions = [action(response) for response in start().play([system(filling(WINDOW * share)), *exchanges])]

    first_fold = actions.index("compacted")
    assert actions.count("compacted") <= (len(actions) - first_fold) / 3
    assert all(f"Ask {n}." in seen.text for n, seen in enumerate(standin.turns))
    assert max(size_of(seen.messages) for seen in standin.turns[first_fold:]) <= WINDOW - left / 5


def test_an_output_limit_that_the_client_set_does_not_give_way(start, standin):
    history = [system(filling(3000)), *chat(6), user("Go on.")]
    assert WINDOW - 500 < size_of(history) < WINDOW
    start().chat(history, max_tokens=500).raise_for_status()
    assert size_of(standin.turns[-1].messages) <= WINDOW - 500


def test_a_threshold_that_the_operator_set_holds_behind_a_large_system_prompt(start):
    history = [system(big(2700)), *chat(6), user("Go on.")]
    assert size_of(history) < WINDOW
    assert action(start({"threshold": 0.4}).chat(history)) == "compacted"
