"""Recognising a `/context` command. Coding agents catch slash commands, so `foldline: stats` says the same."""

import re

_KNOWN = r"stats|history|config|note|clear|help|compact(?: +[^\n]{1,500})?"
_COMMAND = re.compile(rf"(?:/context +|foldline: *)({_KNOWN})|/context(?: +\w+)?", re.IGNORECASE)


def command_in(text: str) -> str | None:
    """The command's name in lower case, and then its argument. A `/context` with a wrong name asks for help."""
    if len(text) > 600 or not (match := _COMMAND.fullmatch(text.strip())):
        return None
    name, _, argument = (match[1] or "help").partition(" ")
    return f"{name.lower()} {argument.strip()}".strip()
