"""What a sed script changes. The note uses this to tell which lines of an earlier read are out of date."""

import re
from typing import NamedTuple

LONGEST_SED_SCRIPT = 10_000  # characters; to save time, a longer script's change counts as unknown
SHORTEST_LITERAL = 4  # characters of plain text in a pattern; fewer could match any line

_SED_PATTERN = r"(?:[^/\\\n]|\\.){1,500}+"  # the text between the slashes of `/^import os/`
_SED_ADDRESS = rf"(?:\d+|\$|/{_SED_PATTERN}/)"  # which lines are meant: `12`, `$` or `/^import os/`
_SED_INSERT = re.compile(rf"{_SED_ADDRESS} ?[ai](?:\\\n?| )(?P<text>.*)", re.DOTALL)  # `12a text`
_SED_DELETE = re.compile(rf"/(?P<pattern>{_SED_PATTERN})/d")  # `/^import os/d`
# `s/old/new/g`, or `3,9s|old|new|`
_SED_SUBSTITUTE = re.compile(
    rf"(?:{_SED_ADDRESS}(?:,{_SED_ADDRESS})?)? ?s(?P<delimiter>[/|#@,])"  # `3,9s/`
    r"(?P<pattern>(?:(?!(?P=delimiter))[^\\]|\\.)++)(?P=delimiter)"  # `old/`
    r"(?:(?!(?P=delimiter))[^\\]|\\.)*+(?P=delimiter)g?"  # `new/g`
)
# The parts of a sed pattern that do not stand for themselves, such as `\w`, `[a-z]`, `x*` and `^`.
_NON_LITERAL_PART = re.compile(r"\\[^/*\[\].^$\\]|(?<!\\)(?:\[[^\]]{0,50}\]|.[*+?]|[.^$*(){}])")


class SedChange(NamedTuple):
    old: str = ""  # text that every changed line held; empty for an insertion, which changes no existing line
    new: str = ""  # text that was inserted


UNKNOWN_CHANGE = SedChange()  # with both fields empty, any line may have changed


def change_made_by_sed(script: str) -> SedChange:
    """What is known of a script that is one insertion, deletion or substitution."""
    if len(script) >= LONGEST_SED_SCRIPT:
        return UNKNOWN_CHANGE
    insertion = _SED_INSERT.fullmatch(script)
    if insertion:
        # sed takes a line break as a backslash at the end of a line, or as `\n`.
        return SedChange(new=insertion["text"].replace("\\\n", "\n").replace("\\n", "\n"))

    deletion_or_substitution = _SED_DELETE.fullmatch(script) or _SED_SUBSTITUTE.fullmatch(script)
    if not deletion_or_substitution:
        return UNKNOWN_CHANGE
    pattern = deletion_or_substitution["pattern"]
    if "|" in pattern:  # with alternatives, no one text is in every changed line
        return UNKNOWN_CHANGE
    literals = [part.replace("\\", "").strip() for part in _NON_LITERAL_PART.split(pattern)]
    longest_literal = max(literals, key=len)
    if len(longest_literal) < SHORTEST_LITERAL:
        return UNKNOWN_CHANGE
    return SedChange(old=longest_literal)
