"""What a sed script takes out of a file and puts in, as far as can be told without the file."""

import re

SHORTEST = 4  # characters of plain text; a pattern with fewer could match any line

_PATTERN = r"(?:[^/\\\n]|\\.){1,500}+"
_ADDRESS = rf"(?:\d+|\$|/{_PATTERN}/)"
_INSERT = re.compile(rf"{_ADDRESS} ?[ai](?:\\\n?| )(.*)", re.S)
_DELETE = re.compile(rf"/({_PATTERN})/d")
_SUBSTITUTE = re.compile(
    rf"(?:{_ADDRESS}(?:,{_ADDRESS})?)? ?s([/|#@,])((?:(?!\1)[^\\]|\\.)++)\1(?:(?!\1)[^\\]|\\.)*+\1g?"
)
_SPECIAL = re.compile(r"\\[^/*\[\].^$\\]|(?<!\\)(?:\[[^\]]{0,50}\]|.[*+?]|[.^$*(){}])")


def sed_change(script: str) -> tuple[str, str]:
    """Text that each changed line held, and text that was added. With neither, any line may have changed."""
    script = script if len(script) < 10_000 else ""
    if insert := _INSERT.fullmatch(script):
        return "", insert[1].replace("\\\n", "\n").replace("\\n", "\n")
    match = _DELETE.fullmatch(script) or _SUBSTITUTE.fullmatch(script)
    if not match or "|" in (pattern := match.groups()[-1]):
        return "", ""
    plain = max((part.replace("\\", "").strip() for part in _SPECIAL.split(pattern)), key=len)
    return plain if len(plain) >= SHORTEST else "", ""
