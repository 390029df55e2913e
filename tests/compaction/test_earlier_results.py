"""A client answers a second read by pointing at the first, which a fold has left out."""

import pytest

from foldline.dialects.table import DIALECTS
from tests.compaction.folding import at_once, at_the_end, prompts
from tests.histories import big, calls, result, tool_loop, turns, user

FARES = big(700, "fare")
FIRST = [user("Check the fares."), calls("read_file", path="fares.txt"), result(FARES)]
AGAIN = [calls("read_file", path="fares.txt"), result("Siehe oben.")]


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.NAME)
@pytest.mark.parametrize("seen", [at_once, at_the_end])
@pytest.mark.parametrize("strategy", ["smart", "prune_tools", "truncate"])
def test_the_earlier_text_follows_the_short_answer_under_a_label(dialect, seen, strategy):
    prompt = seen([*FIRST, *tool_loop(28), *AGAIN], dialect=dialect, strategy=strategy)
    label, _, rest = prompt.text.partition("Siehe oben.")[2].partition(":]\n")
    assert "earlier result" in label and rest.startswith(FARES)


def test_it_is_given_back_once_and_stays_where_it_is():
    *_, first, second = prompts(turns([*FIRST, *tool_loop(22), *AGAIN, *AGAIN]), strategy="truncate")
    assert second.text.startswith(first.text) and second.text.count(FARES) == 1


@pytest.mark.parametrize(
    "history",
    [
        [*FIRST, *tool_loop(28), calls("read_file", path="other.txt"), result("Siehe oben.")],
        [*FIRST, calls("write_file", path="fares.txt", text="Free."), result(), *tool_loop(28), *AGAIN],
        [user(), calls("pay", to="Ann"), result(FARES), *tool_loop(28), calls("pay", to="Ann"), result("Paid.")],
        [user(), *tool_loop(28), *FIRST, *AGAIN],
    ],
    ids=["another file", "changed since", "not a read", "still in the prompt"],
)
def test_nothing_is_added_otherwise(history):
    assert "earlier result" not in at_the_end(history).text


def test_an_earlier_text_that_cannot_fit_is_clipped():
    prompt = at_the_end([*FIRST[:2], result(big(9000, "fare")), *tool_loop(28), *AGAIN])
    assert prompt.size <= prompt.budget.limit and "fare 30 " in prompt.text.partition("Siehe oben.")[2]


@pytest.mark.parametrize("tool", ["notion-fetch", "slack_get_thread", "GMAIL_FETCH_EMAILS", "driveReadDocument"])
def test_a_read_may_be_named_after_its_service(tool):
    read = calls(tool, id="K-9")
    assert FARES in at_once([user(), read, result(FARES), *tool_loop(28), read, result("304 Not Modified")]).text
