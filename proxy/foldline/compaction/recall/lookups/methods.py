"""How a model can ask for a look-up, and the two lines of the note that tell it so."""

from collections.abc import Collection
from typing import NamedTuple

from foldline.agents.shells import interpreter
from foldline.core.conversation import Conversation

TOOL_NAME = "foldline_recall"
MARK = "foldline recall:"
OFFER = (
    "Nothing is lost: {verb} `{search}` to search all earlier messages by keywords, or `{read}` to read message #123 "
    "in full (a range is #120-125). The text comes back as that call's result.\n"
    "If you need a value, a name, an output or exact words that are cut or missing here, look them up first. Do not "
    "guess, redo the work or ask the user to repeat them."
)


class LookupMethod(NamedTuple):
    verb: str
    template: str

    def call(self, query: str) -> str:
        return self.template.format(query)

    @property
    def offer(self) -> str:
        return OFFER.format(verb=self.verb, search=self.call("WORDS"), read=self.call("#123"))


TOOL = LookupMethod("call", TOOL_NAME + '("{}")')
SHELL = LookupMethod("in your shell, run", f"echo '{MARK} {{}}'")
PYTHON = LookupMethod("in your code, run", f"print('{MARK} {{}}')")


def lookup_method_for(tools: Collection[str], conversation: Conversation) -> LookupMethod | None:
    """`tools` are the names of those that the client runs itself. An MCP server's have a prefix."""
    if any(name.endswith(TOOL_NAME) for name in tools):
        return TOOL
    return {"shell": SHELL, "python": PYTHON, None: None}[interpreter(tools, conversation)]
