"""Who may use a stored checkpoint or summary.

An ordinary fold follows from the messages alone, so it serves every request of the caller that starts with them. But
many end users can share one API key and one long opening. A fold that one of them asked for, or whose summary one of
them steered, must not serve the others. It is stored in a scope: a hash of who asked and what they asked for, which is
part of its key. A request reads only the shared scope and the scopes that follow from the request itself.
"""

from collections.abc import Mapping
from typing import NamedTuple

from foldline.core.conversation import Conversation, digest_of, fingerprint

SHARED = ""  # the scope of an ordinary fold
COMMANDS_REMEMBERED = 4  # each scope lengthens a read, and an older command's fold has long been replaced

_STEERING_HEADERS = ("x-compaction-summary-focus", "x-compaction-summary-prompt")


class Audience(NamedTuple):
    """The scopes of one request. One that does not apply is `SHARED`."""

    user: str = SHARED  # of the end user that the request names
    steering: str = SHARED  # of the headers with which the request steers summaries
    commands: tuple[str, ...] = ()  # of each `/context compact` in the history, the latest first

    @property
    def readable(self) -> list[str]:
        """The narrowest first."""
        own = [scope for scope in (*self.commands, self.steering, self.user) if scope != SHARED]
        return [*own, SHARED]

    def scope_for(self, *, forced: bool) -> str:
        """Where to store a new record. `forced` says that it is, or builds on, a fold that a header forced.

        Later requests do not repeat that header, so only their end user can lead them to such a record. Where they
        name none, it is kept from others by covering the whole request that forced it.
        """
        if self.commands:
            return self.commands[0]
        return self.user if forced else self.steering


def audience_of(user: str, headers: Mapping[str, str], with_commands: Conversation | None) -> Audience:
    """`with_commands` is the history as the client sent it, if it holds any command."""
    user_scope = fingerprint("user", user) if user else SHARED
    steering = [headers.get(name, "") for name in _STEERING_HEADERS]
    steering_scope = fingerprint("steering", user, *steering) if any(steering) else SHARED
    return Audience(user_scope, steering_scope, _command_scopes(user, with_commands) if with_commands else ())


def _command_scopes(user: str, conversation: Conversation) -> tuple[str, ...]:
    scopes = []
    messages = conversation.messages
    for index in range(len(messages) - 1, 0, -1):
        command = messages[index].command or ""
        if command.partition(" ")[0] == "compact":
            scopes.append(fingerprint("command", user, command, digest_of(messages[index - 1])))
    return tuple(scopes[:COMMANDS_REMEMBERED])
