"""A task for a scripted model: call one tool so many times, and then say so."""

from dataclasses import dataclass
from itertools import pairwise

from tests.dialects.replies import Reply
from tests.histories import big

TASK = "Read every page. Never delete ticket X-4417."
DONE = "Every page has been read."
NO_SUMMARY = {"X-Compaction-Summary-Model": "none"}  # a scripted model would take the call for one more turn


def seal(number):
    return f"heron-{number * 7919}"


def page(number, tokens):
    """Filler around one fact."""
    fact = f"The seal of page {number} is {seal(number)}."
    return "\n".join((big(tokens // 2, f"page{number}"), fact, big(tokens // 2, f"rest{number}")))


@dataclass
class Task:
    tool: str
    arguments: object  # from the number of a step to its arguments
    steps: int
    made: int = 0

    def __call__(self, body):
        if self.made == self.steps or not body.get("tools"):
            return Reply(DONE)
        self.made += 1
        return Reply(f"On to page {self.made}.", self.tool, self.arguments(self.made))


def assert_went_past_the_window(provider, task, result_tokens):
    """Without a refusal, with the person's words still there, and in few folds."""
    turns = [seen for seen in provider.seen if seen.body.get("tools")]
    folds = sum(later.size < earlier.size for earlier, later in pairwise(turns))
    print(f"{len(turns)} turns, {folds} folds, largest prompt {max(seen.size for seen in turns)} of {provider.window}")
    assert not provider.refusals
    assert task.made == task.steps
    assert task.steps * result_tokens > 2 * provider.window
    assert max(seen.size for seen in turns) - turns[0].size > 3 * result_tokens  # the tool did run
    assert 2 <= folds <= task.steps / 3
    assert all("X-4417" in str(seen.body) for seen in turns)
