"""How a model can ask for a look-up, and the two lines of the note that tell it so.

Foldline adds no tool. An app may declare one named `foldline_recall`. Otherwise the model prints a marked line with the
shell or the Python that it has, as in `echo 'foldline recall: locker code'`. Foldline then replaces that line in the
result with what it has found.
"""

from collections.abc import Collection
from typing import NamedTuple

from foldline.agents.shells import runnable_language
from foldline.core.conversation import Conversation

LOOKUP_TOOL_NAME = "foldline_recall"
LOOKUP_MARK = "foldline recall:"  # starts a printed line that is a look-up
OFFER = (
    "Nothing is lost: {verb} `{search}` to search all earlier messages by keywords, or `{read}` to read message #123 "
    "in full (a range is #120-125). The text comes back as that call's result.\n"
    "If you need a value, a name, an output or exact words that are cut or missing here, look them up first. Do not "
    "guess, redo the work or ask the user to repeat them."
)


class LookupMethod(NamedTuple):
    verb: str  # what the offer tells the model to do with the call
    template: str  # the call, with `{}` in place of its query

    def call_text(self, query: str) -> str:
        return self.template.format(query)

    @property
    def offer(self) -> str:
        """The note's two lines that tell the model how to look things up."""
        return OFFER.format(verb=self.verb, search=self.call_text("WORDS"), read=self.call_text("#123"))


BY_TOOL = LookupMethod(verb="call", template=LOOKUP_TOOL_NAME + '("{}")')
BY_SHELL = LookupMethod(verb="in your shell, run", template=f"echo '{LOOKUP_MARK} {{}}'")
BY_PYTHON = LookupMethod(verb="in your code, run", template=f"print('{LOOKUP_MARK} {{}}')")


def lookup_method_for(tools: Collection[str], conversation: Conversation) -> LookupMethod | None:
    """The best method that this model has, given the names of the tools that its client runs. None if it has none."""
    if any(is_lookup_tool(name) for name in tools):
        return BY_TOOL
    # The language is told from the tools' names or, failing that, from the model's latest calls.
    language = runnable_language(tools, conversation)
    if language == "shell":
        return BY_SHELL
    if language == "python":
        return BY_PYTHON
    return None


def is_lookup_tool(name: str) -> bool:
    """A client puts a prefix before the names of an MCP server's tools, as in `mcp__memory__foldline_recall`."""
    return name.endswith(LOOKUP_TOOL_NAME)
