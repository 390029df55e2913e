"""A request's tool definitions, and the forms in which they are forwarded.

    whole    as the client wrote it
    terse    its name, its first sentence and its schema without prose, so that a call is still valid
    listed   not declared; only its name is in the prompt, in the notice

There are two values. `Definitions` is what the request holds, and `dialects/tools/` reads it anew each time.
`ToolForms` is Foldline's decision, which `compaction/tools/` makes and a checkpoint stores. The decision only names
tools. What is forwarded is always made from the request's own definitions, and a tool that is not named is whole.

The *notice* tells the model that its tools are shortened. It is put ahead of the first user message:

    [About your tools, not from the user. To save room, most tools are described only by their first sentence. ...
    These further tools exist, but are not declared yet. ...
    create_issue list_tags]
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

ToolForm = Literal["whole", "terse", "listed"]

NOTICE_OPENING = "[About your tools, not from the user. "
NOTICE_CLOSING = "]"  # it stands nowhere else in a notice, so the first one ends the notice
NAMES_PLACEHOLDER = "{names}"  # stands in a stored notice for the names of the listed tools


def without_notice(text: str) -> str:
    """A message's text as it was before a notice and a blank line were put ahead of it."""
    if not text.startswith(NOTICE_OPENING):
        return text
    _, _, after_notice = text.partition(NOTICE_CLOSING)
    return after_notice.removeprefix("\n\n")


# Foldline's decision


@dataclass(frozen=True)
class ToolForms:
    """Which tools are terse or listed. It is stored, so a field must keep its name, and a new one needs a default."""

    # The `Definitions.digest` of the request for which the forms were chosen. A later request with another digest has
    # other tools, and needs a new choice. It is empty if no choice has been made.
    chosen_from: str = ""
    terse: tuple[str, ...] = ()  # the names of the tools in that form
    listed: tuple[str, ...] = ()  # likewise; a tool stays here after it is `added`
    notice: str = ""  # with `NAMES_PLACEHOLDER` in it if any tool is listed; empty if no tool is shortened
    # Listed tools that have come back whole by being declared inside the history. That leaves the request's `tools`
    # field as it was, and so keeps the provider's cache. Each name maps to the number of the model's answers after
    # which it is declared. Unlike a message's index, that number holds if a client moves its own messages.
    added: Mapping[str, int] = field(default_factory=dict)
    refuses_additions: bool = False  # the upstream has refused a tool that was declared inside the history
    # The person's words that matched some tool and so swayed the choice, with spaces between them. They decide whether
    # the choice may be carried over to a history in which the person's messages were edited (`compaction/rebase.py`).
    matched_words: str = ""

    def __bool__(self) -> bool:
        """Whether a choice has been made. It may have left every tool whole."""
        return bool(self.chosen_from)

    def form_of(self, name: str) -> ToolForm:
        """The form that was chosen for this name. `Definitions.forwarded_form` also checks it against the request."""
        return self._shortened_forms.get(name, "whole")

    @cached_property
    def _shortened_forms(self) -> dict[str, ToolForm]:
        """By name, the form of each tool that is not whole."""
        forms: dict[str, ToolForm] = {}
        for name in self.terse:
            forms[name] = "terse"
        for name in self.listed:
            if name not in self.added:
                forms[name] = "listed"
        return forms


ALL_WHOLE = ToolForms()  # the forms before any choice has been made


# What the request holds


class Definition(NamedTuple):
    """One tool of a request, with nothing left of its wire format."""

    name: str
    tokens: int  # when it is whole
    terse_tokens: int
    can_shorten: bool = False  # true only for a plain function that the client runs; any other tool is always whole
    searchable_text: str = ""  # in which words are matched: the start of its description, and its arguments' names


@dataclass(frozen=True, slots=True)
class Definitions:
    """All the tools that a request shows the model, in the client's order."""

    by_name: Mapping[str, Definition] = field(default_factory=dict)
    digest: str = ""  # a hash of the names of the tools that can be shortened; empty if there are none

    @property
    def can_shorten_any(self) -> bool:
        return bool(self.digest)

    def forwarded_form(self, name: str, forms: ToolForms) -> ToolForm:
        """The form in which the tool is forwarded.

        The forms may have been chosen for an earlier request. So a tool that this request lacks, or has in a kind that
        cannot be shortened, counts as whole whatever they say.
        """
        definition = self.by_name.get(name)
        if definition is None or not definition.can_shorten:
            return "whole"
        return forms.form_of(name)

    def tokens_of(self, name: str, forms: ToolForms) -> int:
        """The tokens of the tool's declaration. A listed tool has none, and its name is counted with the notice."""
        form = self.forwarded_form(name, forms)
        if form == "listed":
            return 0
        definition = self.by_name[name]
        return definition.terse_tokens if form == "terse" else definition.tokens

    def tokens(self, forms: ToolForms = ALL_WHOLE) -> int:
        """The tokens of all the declarations in these forms, without the notice."""
        return sum(self.tokens_of(name, forms) for name in self.by_name)

    def notice(self, forms: ToolForms) -> str:
        """The notice as it is sent, with the names of the listed tools that this request has. Empty if there is none.

        It goes on naming a tool that has been `added`, since a change at the prompt's start would lose the cache.
        """
        if not self.can_shorten_any:
            return ""
        names = [name for name in forms.listed if name in self.by_name]
        return forms.notice.replace(NAMES_PLACEHOLDER, " ".join(names))


NO_DEFINITIONS = Definitions()
