"""Plays a history through `compact`, turn by turn, and gives what the model would be sent."""

import json
from dataclasses import replace
from typing import NamedTuple

from foldline.compaction.compact import compact
from foldline.compaction.earlier_results import give_back_between_folds
from foldline.compaction.fold import Fold
from foldline.compaction.thresholds import request_budget
from foldline.config.policy import Policy
from foldline.config.settings import RequestLimits
from foldline.core.budget import Budget, Limits
from foldline.core.checkpoint import BLANK_CHECKPOINT, Checkpoint
from foldline.dialects import chat
from foldline.dialects.parsing.reader import Reader
from tests.agents.examples import body_of
from tests.dialects.formats import FORMATS
from tests.histories import system, turns


class Prompt(NamedTuple):
    body: dict
    text: str  # every string in the history that is forwarded, in order
    checkpoint: Checkpoint
    size: int
    budget: Budget

    @property
    def note(self):
        return self.text.partition("<past_turns>")[2].partition("</past_turns>")[0]

    @property
    def after_the_note(self):
        if "</past_turns>" not in self.checkpoint.note:
            return self.text
        return self.text.partition("</past_turns>")[2]


def prompts(requests, window=8000, dialect=chat, agent="", output_limit=200, asked=False, **policy):
    """One for each request, each building on the checkpoint before it. Every one is checked to be valid."""
    policy, format, reader, checkpoint = (
        Policy(**policy),
        FORMATS[dialect.NAME],
        Reader(RequestLimits(), 1 << 24),
        BLANK_CHECKPOINT,
    )
    for history in requests:
        sent = body_of(dialect, [system(), *history])
        parsed = reader.read(dialect, json.dumps(sent).encode())
        conversation = replace(parsed.conversation, agent=agent)
        budget = request_budget(conversation, policy, Limits(window), output_limit)
        if checkpoint.folded_at:
            checkpoint = give_back_between_folds(conversation, checkpoint, budget.limit, lookup_method=None)
        if asked or checkpoint.size(conversation) > budget.threshold:
            checkpoint = compact(Fold(conversation, checkpoint, budget, policy), asked=asked) or checkpoint
        checkpoint = replace(checkpoint, covers=len(conversation))
        body = json.loads(parsed.rewritten(checkpoint.entries(conversation)))
        assert format.offences(sent) or not format.offences(body)
        yield Prompt(body, "\n".join(strings(body[format.history])), checkpoint, checkpoint.size(conversation), budget)


def at_once(history, **options):
    """The prompt for a history that Foldline sees for the first time."""
    return next(prompts([history], **options))


def at_the_end(history, **options):
    """The last prompt of a history that Foldline has seen turn by turn."""
    return list(prompts(turns(history), **options))[-1]


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)
