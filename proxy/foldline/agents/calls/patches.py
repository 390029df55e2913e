"""The changes that a patch makes to files, whether a tool was given the patch or a shell command applied it.

Three formats are understood: Codex's own, unified diffs, and search-and-replace blocks. Any other text gives no change.
"""

import re
from collections.abc import Iterator

from foldline.agents.calls.file_access import AccessKind, FileAccess

# Codex's format starts with `*** Begin Patch`. Ahead of each file's hunks it has a line such as
# `*** Update File: a.py`, which `*** Move to: b.py` may follow.
_CODEX_FILE_HEADER = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n?(?:\*\*\* Move to: (.+)\n?)?", re.MULTILINE)
_KIND_OF_CODEX_VERB: dict[str, AccessKind] = {"Add": "created", "Update": "modified", "Delete": "deleted"}
# A patch may be a string literal in a program, with its line breaks escaped: "*** Begin Patch\n*** Add File: a.py".
# The text around the first of those escapes shows that.
_ESCAPED_FIRST_LINE_BREAK = "Patch\\n*** "

# A unified diff has the lines `--- a/old.py` and `+++ b/new.py` ahead of each file's hunks. A tab and a date may
# follow either path.
_UNIFIED_FILE_HEADER = re.compile(r"^--- (?:a/)?([^\t\n]+)(?:\t.*)?\n\+\+\+ (?:b/)?([^\t\n]+).*\n", re.MULTILINE)
_NO_FILE = "/dev/null"  # the old path of a created file, and the new path of a deleted one

_HUNK_HEADER = re.compile(r"^@@.*\n", re.MULTILINE)  # `@@ -1,3 +1,4 @@`, or Codex's `@@ def f():`

# A search-and-replace block is `<<<<<<< SEARCH`, the old text, `=======`, the new text, and `>>>>>>> REPLACE`. That is
# aider's spelling. Cline also writes `------- SEARCH` and `+++++++ REPLACE`.
_SEARCH_LINE = re.compile(r"^[<-]{5,9} SEARCH.*\n", re.MULTILINE)
_DIVIDER_LINE = re.compile(r"^={5,9}\n", re.MULTILINE)
_REPLACE_LINE = re.compile(r"^[>+]{5,9} REPLACE", re.MULTILINE)


def changes_in_patch(patch: str, default_path: str = "") -> Iterator[FileAccess]:
    """The changes in a patch. Search-and-replace blocks name no file, so they count only with a `default_path`."""
    if _ESCAPED_FIRST_LINE_BREAK in patch:
        unescaped = patch.replace("\\n", "\n").replace('\\"', '"')
        yield from _changes_in_codex_patch(unescaped)
    elif "*** " in patch and _CODEX_FILE_HEADER.search(patch):  # the first test is only there to save time
        yield from _changes_in_codex_patch(patch)
    elif "\n+++ " in patch:
        yield from _changes_in_unified_diff(patch)
    elif default_path and " SEARCH" in patch:
        yield from _changes_in_search_blocks(patch, default_path)


def _changes_in_codex_patch(patch: str) -> Iterator[FileAccess]:
    for header, body in _headers_with_bodies(_CODEX_FILE_HEADER, patch):
        verb, path, moved_to = header.groups()
        if moved_to:
            yield FileAccess(path.strip(), "deleted", remark=f"moved to {moved_to.strip()}")
            path = moved_to
        yield from _changes_in_hunks(path.strip(), _KIND_OF_CODEX_VERB[verb], body)


def _changes_in_unified_diff(patch: str) -> Iterator[FileAccess]:
    for header, body in _headers_with_bodies(_UNIFIED_FILE_HEADER, patch):
        old_path = header[1].strip()
        new_path = header[2].strip()
        if new_path == _NO_FILE:
            yield from _changes_in_hunks(old_path, "deleted", body)
        elif old_path == _NO_FILE:
            yield from _changes_in_hunks(new_path, "created", body)
        else:
            yield from _changes_in_hunks(new_path, "modified", body)


def _changes_in_search_blocks(patch: str, path: str) -> Iterator[FileAccess]:
    for _, body in _headers_with_bodies(_SEARCH_LINE, patch):
        block = _REPLACE_LINE.split(body, maxsplit=1)[0]
        divider = _DIVIDER_LINE.search(block)
        if divider:
            yield FileAccess(path, "modified", old=block[: divider.start()], new=block[divider.end() :])
        else:
            yield FileAccess(path, "modified", old=block)


def _changes_in_hunks(path: str, kind: AccessKind, body: str) -> Iterator[FileAccess]:
    """One change for each hunk that alters a modified file, or a single change for a created or deleted file."""
    hunks = _HUNK_HEADER.split(body) if kind == "modified" else [body]
    for hunk in hunks:
        # A line's first character says whether the line is removed (-), added (+) or unchanged (a space).
        lines = hunk.split("\n")
        old = "\n".join(line[1:] for line in lines if line.startswith((" ", "-")))
        new = "\n".join(line[1:] for line in lines if line.startswith((" ", "+")))
        if kind == "modified" and old == new:
            continue
        yield FileAccess(path, kind, old=old, new=new, is_whole_file=kind == "created")


def _headers_with_bodies(header_pattern: re.Pattern[str], patch: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each header in the patch, with the text that follows it up to the next header."""
    headers = list(header_pattern.finditer(patch))
    for position, header in enumerate(headers):
        is_last = position == len(headers) - 1
        end = len(patch) if is_last else headers[position + 1].start()
        yield header, patch[header.end() : end]
