from typing import get_args

from foldline.compaction.strategies import STRATEGIES
from foldline.config.policy import StrategyName
from tests.compaction.folding import at_once
from tests.compaction.note.notes import did, word
from tests.histories import big, read, user


def test_every_name_that_a_policy_takes_has_its_record():
    assert set(get_args(StrategyName)) == set(STRATEGIES)


def note_beside_an_unread_result(tokens):
    """The note's tokens, and by how many the prompt is past its target of about 24,000. No note can quote all files."""
    history = [user()]
    for file in range(30):
        code = "\n\n".join(f"def load_{word(n)}_{file}():\n    return fetch_{word(n)}({file})" for n in range(200))
        history += did("read", code, path=f"{file}.py")
    prompt = at_once([*history, *did("fetch", big(tokens), url="a")], window=80_000)
    return read([user()]).count(prompt.note), prompt.size - prompt.budget.target


def test_a_long_note_makes_way_for_an_unread_result_so_that_the_fold_reaches_its_target():
    usual, _ = note_beside_an_unread_result(100)
    shorter, past_the_target = note_beside_an_unread_result(12_000)
    assert shorter < usual - 3000
    assert past_the_target <= 0


def test_a_note_stays_ample_beside_a_result_that_is_larger_than_the_target():
    tokens, _ = note_beside_an_unread_result(30_000)
    assert 9000 < tokens <= 10_000
