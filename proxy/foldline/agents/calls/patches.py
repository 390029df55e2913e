"""The files that a patch changes: unified diffs, `*** Begin Patch` envelopes, and search-and-replace blocks."""

import re
from collections.abc import Iterator

from foldline.agents.calls.file_access import FileAccess, How

_ENVELOPE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n?(?:\*\*\* Move to: (.+)\n?)?", re.M)
_HUNK = re.compile(r"^@@.*\n", re.M)
_UNIFIED = re.compile(r"^--- (?:a/)?([^\t\n]+)(?:\t.*)?\n\+\+\+ (?:b/)?([^\t\n]+).*\n", re.M)
_SEARCH = re.compile(r"^[<-]{5,9} SEARCH.*\n", re.M)
_DIVIDER = re.compile(r"^={5,9}\n", re.M)
_REPLACE = re.compile(r"^[>+]{5,9} REPLACE", re.M)
_VERBS: dict[str, How] = {"Add": "created", "Update": "modified", "Delete": "deleted"}
_NO_FILE = "/dev/null"


def patched(text: str, path: str = "") -> Iterator[FileAccess]:
    """The changes in a patch. `path` is used where the patch names no file."""
    if "Patch\\n*** " in text:  # in a string literal of a program that applies it
        yield from _envelope(text.replace("\\n", "\n").replace('\\"', '"'))
    elif "*** " in text and _ENVELOPE.search(text):
        yield from _envelope(text)
    elif "\n+++ " in text:
        yield from _unified(text)
    elif path and " SEARCH" in text:
        for block in _SEARCH.split(text)[1:]:
            old, *new = _DIVIDER.split(_REPLACE.split(block, 1)[0], 1)
            yield FileAccess(path, "modified", old, "".join(new))


def _envelope(text: str) -> Iterator[FileAccess]:
    parts = _ENVELOPE.split(text)
    for verb, path, moved, body in zip(parts[1::4], parts[2::4], parts[3::4], parts[4::4], strict=True):
        if moved:
            yield FileAccess(path.strip(), "deleted", means=f"moved to {moved.strip()}")
        yield from _hunks((moved or path).strip(), _VERBS[verb], body)


def _unified(text: str) -> Iterator[FileAccess]:
    parts = _UNIFIED.split(text)
    for before, after, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        before, after = before.strip(), after.strip()
        how: How = "deleted" if after == _NO_FILE else "created" if before == _NO_FILE else "modified"
        yield from _hunks(before if how == "deleted" else after, how, body)


def _hunks(path: str, how: How, body: str) -> Iterator[FileAccess]:
    for hunk in _HUNK.split(body) if how == "modified" else [body]:
        lines = hunk.split("\n")
        old = "\n".join(line[1:] for line in lines if line.startswith((" ", "-")))
        new = "\n".join(line[1:] for line in lines if line.startswith((" ", "+")))
        if old != new or how != "modified":
            yield FileAccess(path, how, old, new, whole=how == "created")
