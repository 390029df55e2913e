"""Says who may use a stored checkpoint or summary. A request gets its `Audience` before anything is loaded.

An ordinary fold follows from the messages alone, so it serves every request of the caller that starts with them. But
many end users can share one API key and the same first messages. A fold that one of them asked for, or whose summary
one of them steered, must not serve the others. Such a fold is stored in a *scope*: a hash of who asked and what they
asked for, which becomes part of the key. A request reads only the shared scope and the scopes that follow from the
request itself.
"""

from collections.abc import Mapping
from typing import NamedTuple

from foldline.core.conversation import Conversation, fingerprint, message_digest

SHARED = ""  # the scope of an ordinary fold
# How many of a history's latest `/context compact` commands have their scope read. Each scope adds keys to every read,
# and an older command's fold has long been replaced.
COMMANDS_REMEMBERED = 4

_STEERING_HEADERS = ("x-compaction-summary-focus", "x-compaction-summary-prompt")


class Audience(NamedTuple):
    """The scopes of one request."""

    user: str = SHARED  # the scope of the end user; `SHARED` if the request names none
    steering: str = SHARED  # the scope of the headers that steer summaries; `SHARED` if the request has none
    commands: tuple[str, ...] = ()  # a scope for each `/context compact` in the history, the latest first

    @property
    def scopes_to_read(self) -> list[str]:
        """The scopes in which the request looks for records, the narrowest first."""
        own_scopes = [scope for scope in (*self.commands, self.steering, self.user) if scope != SHARED]
        return [*own_scopes, SHARED]

    def scope_to_write(self, *, forced: bool) -> str:
        """The scope in which the request stores a new record.

        `forced` says that the record is, or builds on, a fold that the header `X-Compaction-Force` asked for.
        """
        if self.commands:
            return self.commands[0]
        if forced:
            # Later requests must find this record even if they no longer send the steering headers, so it goes in the
            # end user's scope. If no end user is named, that is the shared scope. Other conversations still do not get
            # the fold: its key hashes the whole request that forced it, so only a history with that start finds it.
            return self.user
        return self.steering


def audience_of(user: str, headers: Mapping[str, str], history_with_commands: Conversation | None) -> Audience:
    """The scopes of a request. `user` is the end user that the request names, or empty.

    `history_with_commands` is the history as the client sent it, before Foldline took out the `/context` commands. It
    is None if there were none.
    """
    user_scope = fingerprint("user", user) if user else SHARED
    steering_values = [headers.get(name, "") for name in _STEERING_HEADERS]
    steering_scope = fingerprint("steering", user, *steering_values) if any(steering_values) else SHARED
    command_scopes = _command_scopes(user, history_with_commands) if history_with_commands else ()
    return Audience(user_scope, steering_scope, command_scopes)


def _command_scopes(user: str, conversation: Conversation) -> tuple[str, ...]:
    """A scope for each of the latest commands such as `/context compact keep the prices`, the latest first.

    The scope includes a hash of the message before the command, so the same words typed later make a new scope. A
    command that opens the history has nothing to fold, and makes no scope.
    """
    scopes = []
    messages = conversation.messages
    for index in reversed(range(1, len(messages))):
        command = messages[index].context_command or ""  # what follows `/context`
        command_name, _, _ = command.partition(" ")
        if command_name == "compact":
            scopes.append(fingerprint("command", user, command, message_digest(messages[index - 1])))
    return tuple(scopes[:COMMANDS_REMEMBERED])
