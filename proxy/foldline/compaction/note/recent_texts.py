"""The texts of the latest turns, newest first, each with where it came from and how much it says of what comes next.

What the assistant itself wrote is what it is most likely to need again, and everything fades with age.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from foldline.agents.calls import Action
from foldline.agents.calls.arguments import strings_in
from foldline.compaction.note.draft import Draft

HALF_WEIGHT_AT = 20  # answers ago


@dataclass(frozen=True, slots=True)
class Sighting:
    kind: Literal["result", "call", "answer", "words"]
    index: int
    text: str
    fresh: float  # 1 for the latest turn, and towards 0 with age
    action: Action | None = None


def sightings(draft: Draft) -> Iterator[Sighting]:
    made, answered = defaultdict[int, list[Action]](list), {}
    for action in draft.actions:
        made[action.index].append(action)
        answered[action.result] = action
    age = 0
    for index in range(len(draft.messages) - 1, -1, -1):
        message, fresh = draft.messages[index], 1 / (1 + age / HALF_WEIGHT_AT)
        if message.role == "tool":
            yield Sighting("result", index, message.text, fresh, answered.get(index))
        elif message.role == "user":
            yield Sighting("words", index, message.text, fresh)
        elif message.role == "assistant":
            age += 1
            for action in reversed(made[index]):
                yield Sighting("call", index, "\n".join(strings_in(action.arguments)), fresh, action)
            if message.text:
                yield Sighting("answer", index, message.text, fresh)
