"""The files that a patch changes. There are three formats, with a function for each."""

import re
from collections.abc import Iterator

from foldline.agents.calls.file_access import FileAccess, How

# Codex's format: `*** Begin Patch`, and then a line such as `*** Update File: a.py` ahead of each file's hunks.
_CODEX_HEADER = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n?(?:\*\*\* Move to: (.+)\n?)?", re.M)
_CODEX_VERBS: dict[str, How] = {"Add": "created", "Update": "modified", "Delete": "deleted"}
# `*** Begin Patch` has its line break escaped where the patch is a string literal in a program that applies it.
_ESCAPED_CODEX_START = "Patch\\n*** "

# A unified diff: `--- a/old` and `+++ b/new` ahead of each file's hunks.
_UNIFIED_HEADER = re.compile(r"^--- (?:a/)?([^\t\n]+)(?:\t.*)?\n\+\+\+ (?:b/)?([^\t\n]+).*\n", re.M)
_NO_FILE = "/dev/null"
_HUNK_HEADER = re.compile(r"^@@.*\n", re.M)

# aider's and Cline's blocks: `<<<<<<< SEARCH`, the old text, `=======`, the new text, `>>>>>>> REPLACE`.
_SEARCH = re.compile(r"^[<-]{5,9} SEARCH.*\n", re.M)
_DIVIDER = re.compile(r"^={5,9}\n", re.M)
_REPLACE = re.compile(r"^[>+]{5,9} REPLACE", re.M)


def patched(text: str, path: str = "") -> Iterator[FileAccess]:
    """The changes in a patch. `path` is used where the patch names no file."""
    if _ESCAPED_CODEX_START in text:
        yield from _codex_patch(text.replace("\\n", "\n").replace('\\"', '"'))
    elif "*** " in text and _CODEX_HEADER.search(text):
        yield from _codex_patch(text)
    elif "\n+++ " in text:
        yield from _unified_diff(text)
    elif path and " SEARCH" in text:
        yield from _search_and_replace(text, path)


def _codex_patch(text: str) -> Iterator[FileAccess]:
    for header, body in _sections(_CODEX_HEADER, text):
        verb, path, moved_to = header.groups()
        if moved_to:
            yield FileAccess(path.strip(), "deleted", means=f"moved to {moved_to.strip()}")
            path = moved_to
        yield from _hunks(path.strip(), _CODEX_VERBS[verb], body)


def _unified_diff(text: str) -> Iterator[FileAccess]:
    for header, body in _sections(_UNIFIED_HEADER, text):
        old_path, new_path = map(str.strip, header.groups())
        if new_path == _NO_FILE:
            yield from _hunks(old_path, "deleted", body)
        elif old_path == _NO_FILE:
            yield from _hunks(new_path, "created", body)
        else:
            yield from _hunks(new_path, "modified", body)


def _search_and_replace(text: str, path: str) -> Iterator[FileAccess]:
    for _, body in _sections(_SEARCH, text):
        block = _REPLACE.split(body, maxsplit=1)[0]
        sides = _DIVIDER.split(block, maxsplit=1)
        new = sides[1] if len(sides) > 1 else ""
        yield FileAccess(path, "modified", sides[0], new)


def _hunks(path: str, how: How, body: str) -> Iterator[FileAccess]:
    """An access for each hunk that changes a modified file, or a single one for a file that is created or deleted."""
    hunks = _HUNK_HEADER.split(body) if how == "modified" else [body]
    for hunk in hunks:
        lines = hunk.split("\n")
        old = "\n".join(line[1:] for line in lines if line.startswith((" ", "-")))
        new = "\n".join(line[1:] for line in lines if line.startswith((" ", "+")))
        if old != new or how != "modified":
            yield FileAccess(path, how, old, new, whole=how == "created")


def _sections(header: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each header in the text, with what follows it up to the next one."""
    headers = list(header.finditer(text))
    for position, match in enumerate(headers, start=1):
        end = headers[position].start() if position < len(headers) else len(text)
        yield match, text[match.end() : end]
