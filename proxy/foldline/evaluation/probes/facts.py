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
SHORTEST_SENTENCE = 12  # characters; a shorter one may be in a prompt by chance
SHORTEST_NAME = 6  # characters, for the same reason

_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n")
_PATH_SEPARATOR = re.compile(r"[/\\]")
_WORD = re.compile(r"\w+")
_COMPOUND = re.compile(r"[a-z][A-Z]|[^\W_]_[^\W_]")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_CLOSED = ("completed", "complete", "done", "cancelled", "canceled", "deleted")


@dataclass(frozen=True, slots=True)
class Check:
    asked: int
    lost: tuple[str, ...]


class Facts:
    """The facts of one whole conversation."""

    def __init__(self, conversation: Conversation) -> None:
        self._messages = conversation.messages
        self._actions = actions_in(self._messages)
        self._speakers = Speakers(conversation)
        self._count = conversation.count
        self._first_seen: dict[str, int] = {}
        for index, message in enumerate(self._messages):
            for name in _names(_text(message)):
                self._first_seen.setdefault(name, index)

    def check(self, prompt: Conversation, *, about: int, asked: int) -> dict[str, Check]:
        """Which facts of the first `about` messages are in the prompt that stands for the first `asked`."""
        seen = one_line(" ".join(map(_text, prompt.messages)))
        checks = {}
        for kind, found in self._facts(about, asked).items():
            facts = {one_line(fact)[:COMPARED] for fact in found}
            lost = sorted(fact for fact in facts if fact not in seen)
            checks[kind] = Check(len(facts), tuple(lost))
        return checks

    def _facts(self, about: int, asked: int) -> Mapping[str, Iterable[str]]:
        actions = [action for action in self._actions if action.result_index < about]
        # A list that was replaced after the first `about` messages is rightly gone.
        todos = todos_in([action for action in self._actions if action.result_index < asked], self._messages)
        return {
            "user": self._typed_sentences(about),
            "files": [_PATH_SEPARATOR.split(file.path)[-1] for file in files_in(actions) if file.changes],
            "errors": [error for _, error in errors_in(actions, self._messages)],
            "todos": [todo.text for todo in todos if todo.status.lower() not in _CLOSED],
            "names": self._names_used_next(about, asked),
        }

    def _typed_sentences(self, about: int) -> list[str]:
        sentences = []
        for index in range(about):
            text = self._speakers.text(index, "person")
            if self._count(text) <= LONGEST_TYPED:
                sentences += _SENTENCE_END.split(text)
        return [sentence for sentence in sentences if len(sentence.strip()) >= SHORTEST_SENTENCE]

    def _names_used_next(self, about: int, asked: int) -> list[str]:
        answers = (message for message in self._messages[asked:] if message.role == "assistant")
        names = []
        for answer in islice(answers, STEPS_AHEAD):
            names += [name for name in _names(_text(answer)) if self._first_seen[name] < about]
        return names


def share_kept(checks: Iterable[Check]) -> float | None:
    asked = lost = 0
    for check in checks:
        asked += check.asked
        lost += len(check.lost)
    return 1 - lost / asked if asked else None


def _text(message: Message) -> str:
    return " ".join((message.text, *(_ESCAPED_SPACE.sub(" ", call.arguments) for call in message.calls)))


def _names(text: str) -> set[str]:
    return {
        word for word in set(_WORD.findall(text)) if SHORTEST_NAME <= len(word) <= COMPARED and _COMPOUND.search(word)
    }
