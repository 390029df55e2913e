"""The chat's terminal. Answers go to standard output and all else to standard error, so that it can be piped."""

import contextlib
import io
import sys
from collections.abc import Mapping

from foldline.cli.chat.talk import ChatSession
from foldline.cli.output import printable, say
from foldline.core.errors import UpstreamError

BAR = 20  # cells in the meter
QUOTES = '"""'
HELP = f"""\
/context lists the commands that show and steer the context.
{QUOTES} opens and closes a message of several lines.
Ctrl-C stops an answer. /exit or Ctrl-D leaves."""


def converse(talk: ChatSession) -> None:
    """At a terminal a failure is shown and the chat goes on. From a pipe it ends the chat: later lines build on it."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    interactive = sys.stdin.isatty()
    if interactive:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  (it gives `input` editing and history)
        say(f"Chatting with {talk.model} through Foldline.", "bold", stderr=True)
        say(HELP, "dim", stderr=True)
    while True:
        try:
            text = _read(interactive)
            if text in (None, "/exit", "/quit"):
                return
            if text == "/help":
                say(HELP, "dim", stderr=True)
            elif text:
                _exchange(talk, text)
        except (UpstreamError, KeyboardInterrupt) as error:
            if not interactive:
                raise
            say(str(error) or " Stopped. /exit or Ctrl-D leaves.", "red", stderr=True)


def _read(interactive: bool) -> str | None:
    # `input` writes its prompt to standard output, which may be a file of answers.
    first, further = ("\n> ", "… ") if interactive and sys.stdout.isatty() else ("", "")
    lines: list[str] = []
    try:
        lines.append(input(first).strip())
        while lines[0].startswith(QUOTES) and not "\n".join(lines)[len(QUOTES) :].endswith(QUOTES):
            lines.append(input(further))
    except EOFError:
        if not lines:
            print(end=first[:1])
            return None
    text = "\n".join(lines)
    return text[len(QUOTES) :].removesuffix(QUOTES).strip() if text.startswith(QUOTES) else text


def _exchange(talk: ChatSession, text: str) -> None:
    length = len(talk.history)
    try:
        talk.send(text, lambda piece: print(printable(piece), end="", flush=True))
    finally:
        if len(talk.history) > length:
            print(flush=True)
    line = meter(talk.headers)
    if line:
        say(line, "dim", stderr=True)


def meter(headers: Mapping[str, str]) -> str:
    """How full the latest request was, from Foldline's response headers."""
    names = ("tokens-before", "tokens-after", "budget", "threshold")
    before, after, budget, threshold = (_number(headers.get(f"x-compaction-{name}", "")) for name in names)
    if not after:
        return ""
    parts = [f"{after:,} tokens", "window unknown"]
    if budget:
        filled = min(round(BAR * after / budget), BAR)
        parts = [f"{'█' * filled}{'░' * (BAR - filled)} {after:,} of {budget:,} tokens"]
    action = headers.get("x-compaction-action")
    if action in ("compacted", "recovered"):
        parts.append(f"just folded, from {before:,}")
    elif threshold:
        parts.append(f"threshold {threshold:,}")
    if action == "reused" and before > after:
        parts.append(f"{before - after:,} saved")
    degraded = headers.get("x-compaction-degraded")
    if degraded:
        parts.append(f"degraded: {degraded}")
    return " · ".join(parts)


def _number(text: str) -> int:
    return int(text) if text.isdecimal() else 0
