"""What the person wrote, word for word and in order.

Where it does not all fit, room goes first to standing rules, the task and the request in hand, then to what was typed,
and last to what was pasted.
"""

from itertools import takewhile
from math import sqrt

from foldline.agents.calls import Action
from foldline.agents.user_text import is_reply
from foldline.compaction.note.draft import Draft
from foldline.compaction.note.quotes import SHORT, TYPED, Quotes

# Shares of the section.
FIRST_CLAIM = 0.4  # for rules, and as much again for the task and the request in hand
TASK_SHARE = 0.75  # what those two grow to, once all that was typed is in
LEAST_SPARE = 0.2
PASTE_SHARE = 0.15
ANSWER_SHARE = 0.1

LABEL = 2  # tokens that a quote takes beyond its message


def task(draft: Draft, tokens: int) -> str:
    """Only what was asked first, and the request in hand if it was too long to stay as a message."""
    quotes = Quotes(draft, tokens, _said(draft))
    quotes.grow(_foremost(draft, quotes.said), tokens)
    quotes.add_answers(quotes.left)
    return str(quotes)


def body(draft: Draft, tokens: int) -> str:
    said, replied = _said(draft), _replies(draft)
    quotes = Quotes(draft, tokens - tokens // 100, sorted([*said, *replied]), replied)
    foremost = _foremost(draft, said)
    others = [index for index in reversed(quotes.said) if index not in foremost]
    quotes.drop_reminders(others)
    pasted = [index for index in others if quotes.size(index) > TYPED]
    # Where all that was typed can stay, the first claims are on what it leaves.
    spare = quotes.left - sum(size + LABEL for size in map(quotes.size, others) if size <= TYPED)
    claim = int(min(tokens * FIRST_CLAIM, spare / 2) if spare > tokens * LEAST_SPARE else tokens * FIRST_CLAIM)
    quotes.keep_rules(claim)
    quotes.grow(foremost, claim)
    # The recent and the short go first. A rule in any language is short.
    worth = {index: (quotes.size(index) + 15) * sqrt(age) for age, index in enumerate(others, 1)}
    for index in sorted(others, key=worth.__getitem__):
        if quotes.size(index) <= min(TYPED, quotes.left + quotes.costs.get(index, 0)):
            quotes.put(index, quotes.text(index))
    asked = [index for index in foremost if index + 1 not in foremost]  # not what an agent put before it
    quotes.grow(asked, int(tokens * TASK_SHARE) - sum(quotes.costs.get(index, 0) for index in foremost))
    # An agent's note needs the room for its work. In a chat, a paste is the work.
    for_pastes = int(tokens * PASTE_SHARE) if draft.folded("tool") else quotes.left * 3 // 4
    quotes.grow(pasted[: min(for_pastes, quotes.left) // SHORT], for_pastes)
    quotes.add_answers(min(max(int(tokens * ANSWER_SHARE), 30), quotes.left))
    return str(quotes)


def _said(draft: Draft) -> list[int]:
    """The folded messages of the person. One that is repeated counts where it was last said, but for the task."""
    folded = [i for i in draft.folded("user") if draft.messages[i].text.strip() and draft.messages[i].command is None]
    places = {draft.messages[index].text: index for index in folded}
    places.update((draft.messages[index].text, index) for index in _opening(draft, folded))
    return sorted(places.values())


def _opening(draft: Draft, said: list[int]) -> list[int]:
    """Agents put the project's instructions and the environment before the task, as messages of their own."""
    first = next((i for i, message in enumerate(draft.messages) if message.role == "user"), 0)
    answer = next((i for i in range(first, len(draft.messages)) if draft.messages[i].role == "assistant"), first + 1)
    opening = list(takewhile(answer.__gt__, said))
    return opening if len(opening) <= 4 else [opening[0], *opening[-3:]]


def _foremost(draft: Draft, said: list[int]) -> list[int]:
    latest = draft.source.conversation.latest("user")
    return sorted({*_opening(draft, said), *(index for index in said[-1:] if index == latest)})


def _replies(draft: Draft) -> dict[int, Action]:
    """The folded results that a person wrote, each with the call that it answers."""
    return {
        action.result: action
        for action in draft.actions
        if (result := draft.messages[action.result]).role == "tool"
        and is_reply(action, result.text)
        and draft.absent(action.result)
    }
