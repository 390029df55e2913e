import pytest

from foldline.compaction.rereads import find_rereads, rereads_after_fold
from foldline.core.checkpoint import BLANK_CHECKPOINT, Checkpoint
from tests.histories import big, calls, read, result, user

PARSER, LEXER = big(900, "parser"), big(900, "lexer")


def reading(*texts):
    """The result of the nth text, counting from 1, is message 2n."""
    history = [user("Tidy up.")]
    for text in texts:
        history += [calls("run"), result(text)]
    return read(history)


def numbered(text):
    return "\n".join(f"{n:>6}\t  {line}" for n, line in enumerate(text.splitlines(), 40))


@pytest.mark.parametrize("again", [PARSER, numbered(PARSER), PARSER[2000:]], ids=["whole", "numbered", "part"])
def test_a_result_that_repeats_an_earlier_one_is_found_with_its_source(again):
    conversation = reading(PARSER, LEXER, again)
    [reread] = find_rereads(conversation)
    assert (reread.result, reread.last_seen) == (6, 2)
    assert reread.tokens == pytest.approx(conversation.messages[6].tokens, rel=0.05)


def test_a_result_that_is_mostly_new_or_only_a_stock_reply_is_no_reread():
    stock = "The file has been updated successfully."
    assert find_rereads(reading(PARSER, stock, stock, f"{PARSER[:1000]}\n{LEXER}")) == []


def test_results_before_since_are_only_sources():
    assert [reread.result for reread in find_rereads(reading(PARSER, PARSER, PARSER), since=5)] == [6]


@pytest.mark.parametrize(
    ("checkpoint", "results"),
    [
        (BLANK_CHECKPOINT, []),
        (Checkpoint(start=3, folded_at=5), [6]),
        (Checkpoint(start=5, folded_at=5), [6, 8]),
        (Checkpoint(start=5, kept=(1, 2), folded_at=5), [8]),
        (Checkpoint(replaced={4: "Left out."}, folded_at=5), [8]),
    ],
)
def test_a_fold_is_blamed_only_for_what_it_took_away_and_only_once(checkpoint, results):
    conversation = reading(PARSER, LEXER, PARSER, LEXER, PARSER)
    assert [reread.result for reread in rereads_after_fold(conversation, checkpoint)] == results
