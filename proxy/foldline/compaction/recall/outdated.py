"""Whether a later edit has changed a file that an old call or result shows."""

from foldline.agents.calls import Action, actions_in
from foldline.agents.calls.file_access import name_of
from foldline.core.conversation import Conversation

MOST_FILES = 5  # of one message
MOST_MENTIONS = 40  # later steps that name one of them


def later_edit(conversation: Conversation, index: int) -> tuple[str, int] | None:
    """The name of such a file, and the message that changed it last."""
    step = conversation.step(index)
    own = [action for action in _actions_of(conversation, step) if index in (action.index, action.result)]
    paths = list(dict.fromkeys(access.path for action in own for access in action.accesses))[:MOST_FILES]
    if not paths:
        return None
    names, after, mentions = set(map(name_of, paths)), max(action.result for action in own), 0
    for later in range(len(conversation) - 1, step.start - 1, -1):
        message = conversation.messages[later]
        if message.role != "assistant":
            continue
        written = [call.arguments for call in message.calls] or [message.text]
        if not any(name in text for text in written for name in names):
            continue
        for action in reversed(_actions_of(conversation, conversation.step(later))):
            for access in action.accesses if action.result > after else ():
                if access.how != "read" and any(_same(access.path, path) for path in paths):
                    return name_of(access.path), action.index
        if (mentions := mentions + 1) == MOST_MENTIONS:
            break
    return None


def _actions_of(conversation: Conversation, step: range) -> list[Action]:
    return actions_in(conversation.messages[: step.stop], step.start)


def _same(path: str, other: str) -> bool:
    """One may be relative, and the other absolute."""
    shorter, longer = sorted((path.removeprefix("./"), other.removeprefix("./")), key=len)
    return longer == shorter or longer.endswith(f"/{shorter}")
