"""A request's tool definitions, and the forms in which they are forwarded.

    whole    as the client wrote it
    terse    its name, its first sentence and its schema without prose, so that a call is still valid
    listed   not declared; only its name is in the prompt, in a notice that says how to get it

`ToolForms` names tools and holds nothing else of them. What is forwarded is always made from the request's own
definitions, and a tool that `ToolForms` does not name is whole.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

ToolForm = Literal["whole", "terse", "listed"]

NAMES_PLACE = "{names}"  # where a notice lists the tools
NOTICE_OPENING = "[About your tools, not from the user. "
NOTICE_CLOSING = "]"  # which stands nowhere else in a notice


def without_notice(text: str) -> str:
    """A message's text as it was before a notice was put ahead of it."""
    if not text.startswith(NOTICE_OPENING):
        return text
    return text.partition(NOTICE_CLOSING)[2].removeprefix("\n\n")


class Definition(NamedTuple):
    """One tool that the model is shown, with nothing left of its wire format."""

    name: str
    tokens: int
    terse_tokens: int
    can_shorten: bool = False  # it is a plain function that the client runs
    about: str = ""  # the start of its description, and the names of its arguments


@dataclass(frozen=True)
class ToolForms:
    """A checkpoint's decision on the tools. It is stored, so a new field needs a default."""

    chosen_from: str = ""  # the `Definitions.digest` that it was made for; empty if the tools were never shortened
    terse: tuple[str, ...] = ()
    listed: tuple[str, ...] = ()
    notice: str = ""  # tells the model what is shortened; it opens the first user turn
    # Listed tools that have come back inside the history, so that `tools` and the provider's cache could stay as they
    # were. Each is declared after so many of the model's answers. That count holds if a client moves its messages.
    added: Mapping[str, int] = field(default_factory=dict)
    refuses_additions: bool = False  # the upstream has refused a tool that was declared inside the history
    matched_words: str = ""  # the person's words that swayed the choice

    def __bool__(self) -> bool:
        return bool(self.chosen_from)

    def form_of(self, name: str) -> ToolForm:
        return self._shortened.get(name, "whole")

    @cached_property
    def _shortened(self) -> dict[str, ToolForm]:
        forms: dict[str, ToolForm] = dict.fromkeys(self.terse, "terse")
        for name in self.listed:
            if name not in self.added:
                forms[name] = "listed"
        return forms


ALL_WHOLE = ToolForms()


@dataclass(frozen=True, slots=True)
class Definitions:
    """All the tools that a request shows the model, in the client's order."""

    by_name: Mapping[str, Definition] = field(default_factory=dict)
    digest: str = ""  # of the names of those that can be shortened

    def form_of(self, name: str, forms: ToolForms) -> ToolForm:
        definition = self.by_name.get(name)
        return forms.form_of(name) if definition and definition.can_shorten else "whole"

    def tokens_of(self, name: str, forms: ToolForms) -> int:
        """What the tool's declaration takes. The name of a listed tool is counted with the notice."""
        form = self.form_of(name, forms)
        if form == "listed":
            return 0
        definition = self.by_name[name]
        return definition.terse_tokens if form == "terse" else definition.tokens

    def tokens(self, forms: ToolForms = ALL_WHOLE) -> int:
        return sum(self.tokens_of(name, forms) for name in self.by_name)

    def notice(self, forms: ToolForms) -> str:
        """It goes on naming a tool that was added inside the history, since the prompt's start must not change."""
        if not self.digest:
            return ""
        names = [name for name in forms.listed if name in self.by_name]
        return forms.notice.replace(NAMES_PLACE, " ".join(names))


NO_DEFINITIONS = Definitions()
