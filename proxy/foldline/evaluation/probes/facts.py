"""The probes that code can make: strings from the original history, each either in a prompt or not.

A string in the prompt is no proof that a model uses it. All but the names are found by the code that also writes the
note, so what that misses is missed here too.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice

from foldline.agents.calls import actions_in, errors_in, files_in, todos_in
from foldline.agents.speakers import Speakers
from foldline.core.conversation import Conversation, Message
from foldline.core.text import one_line

QUESTIONS = {
    "user": "What did the user say?",
    "files": "Which files were changed?",
    "errors": "Which errors came up?",
    "todos": "What is still to do?",
    "names": "Which earlier names do the next steps use?",
}
LONGEST_TYPED = 500  # tokens; a longer message is mostly pasted
COMPARED = 80  # characters at the start of a fact
STEPS_AHEAD = 10

_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n")
_WORD = re.compile(r"\w+")
_COMPOUND = re.compile(r"[a-z][A-Z]|[^\W_]_[^\W_]")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_CLOSED = ("completed", "complete", "done", "cancelled", "canceled", "deleted")


@dataclass(frozen=True, slots=True)
class Check:
    asked: int
    lost: tuple[str, ...]


class Facts:
    """Those of one whole conversation."""

    def __init__(self, conversation: Conversation) -> None:
        self._messages = conversation.messages
        self._actions, self._speakers = actions_in(self._messages), Speakers(conversation)
        self._count = conversation.count
        self._first_seen: dict[str, int] = {}
        for index, message in enumerate(self._messages):
            for name in _names(_text(message)):
                self._first_seen.setdefault(name, index)

    def check(self, prompt: Conversation, *, about: int, asked: int) -> dict[str, Check]:
        """Which facts of the first `about` messages are in the prompt that stands for the first `asked`."""
        seen = one_line(" ".join(map(_text, prompt.messages)))
        facts = {kind: {one_line(f)[:COMPARED] for f in found} for kind, found in self._facts(about, asked).items()}
        return {kind: Check(len(all_), tuple(sorted(f for f in all_ if f not in seen))) for kind, all_ in facts.items()}

    def _facts(self, about: int, asked: int) -> Mapping[str, Iterable[str]]:
        messages = self._messages
        actions = [action for action in self._actions if action.result < about]
        written = (self._speakers.text(index, "person") for index in range(about))
        typed = (text for text in written if self._count(text) <= LONGEST_TYPED)
        # A list that was replaced after the span is rightly gone.
        todos = todos_in([action for action in self._actions if action.result < asked], messages)
        ahead = islice((m for m in messages[asked:] if m.role == "assistant"), STEPS_AHEAD)
        return {
            "user": (said for text in typed for said in _SENTENCE_END.split(text) if len(said.strip()) >= 12),
            "files": (re.split(r"[/\\]", file.path)[-1] for file in files_in(actions) if file.changes),
            "errors": (error for _, error in errors_in(actions, messages)),
            "todos": (todo.text for todo in todos if todo.status.lower() not in _CLOSED),
            "names": (name for m in ahead for name in _names(_text(m)) if self._first_seen[name] < about),
        }


def share_kept(checks: Iterable[Check]) -> float | None:
    counted = [(check.asked, len(check.lost)) for check in checks if check.asked]
    return 1 - sum(lost for _, lost in counted) / sum(asked for asked, _ in counted) if counted else None


def _text(message: Message) -> str:
    return " ".join((message.text, *(_ESCAPED_SPACE.sub(" ", call.arguments) for call in message.calls)))


def _names(text: str) -> set[str]:
    return {word for word in set(_WORD.findall(text)) if 6 <= len(word) <= COMPARED and _COMPOUND.search(word)}
