"""The section that lists the project's identifiers, file names and ids that are nowhere else in the prompt.

A name that a result has only in its imports, or as a member of something imported, is a library's. So
`bytes.NewBuffer` in a file that was read is left out, and a function that the file defines is not.
"""

import re
import string
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from functools import lru_cache
from itertools import chain, filterfalse, islice
from math import sqrt
from typing import NamedTuple

from foldline.agents.calls.effects import effect_of
from foldline.agents.calls.file_access import base_name
from foldline.agents.calls.results import lines_of
from foldline.compaction.note import texts
from foldline.compaction.note.draft import MOST_CHARACTERS_READ, Draft, SectionBody, argument_strings, freshness
from foldline.compaction.note.labels import call_label

# Limits on reading, which bound the time that a fold takes.
READ_IN_ALL = 300_000  # characters of the latest results, and as many of the other messages
MESSAGE_OVERHEAD = 100  # characters that each message counts for beyond its text, so that empty ones use the limit up
IMPORTS_WITHIN = 3000  # characters at the start of a result that are searched for imports
IN_USE_MESSAGES = 100  # the latest requests, answers and calls, which show the names that are in use
IN_USE_READ = 4000  # characters that are read of each of those messages

MOST_SHARE = 1 / 6  # the largest share of the note that the names take
ALWAYS_ALLOWED = 300  # tokens that the names may take even where that share of a small note is less

USED_WEIGHT = 5  # against 1 for a name in a result; one that the person or the model wrote is known to matter
CROWD_DECAY = 0.2  # the power by which a name among many counts less: among 32 it is half as likely to be noticed
PADDING = 12  # characters that are added to each name's length, so that length does little but break ties
MENTIONS_TO_BE_IN_USE = 4  # so many fresh mentions make a name fully the subject of the work

SHORTEST_NAME, LONGEST_NAME = 6, 79  # characters; a shorter one can be guessed, and a longer one is data
COLON_TOKENS = 1  # of the colon between a group's label and its names
SMALLEST_GROUP = 3  # names from one message; fewer do not repay the tokens that say where they are from
LONG_LISTING = 30  # lines; a shorter list of files is the result of a search, and each of them may matter
LISTING_SHARE = 0.8  # in a listing, over this share of those lines are paths; the others are titles and totals
CALL_LENGTH = 60  # characters of the call that a group of names came from

IMPORTS = re.compile(
    r"^(?:(?:from \S+ )?import(?: type)? [({][^)}]*[)}].*|(?:import|package|using|use|#include) \S.*|from \S+ import .*"
    r"|(?:const|var) .{1,200} = require\(.*)\n",
    re.M,
)
# A line of `find`, `tree` or `ls`, with or without `-l`.
_LISTED_PATH = re.compile(r"[-dl][-rwxsSt]{9}.*|[ |│├└─-]{0,40}[\w./@+\[\]$-]{1,300}")


class _Seen(NamedTuple):
    """The text of one message, with the arguments of its calls."""

    message: int
    text: str
    freshness: float  # 1 for the newest message, and less for older ones
    is_result: bool


def body(draft: Draft, tokens: int) -> SectionBody:
    """The best names that fit in `tokens`, grouped by the message in which each was last seen."""
    scores, last_seen = draft.cached(_scored)
    unseen = scores.keys() - _shown_names(draft)
    tokens = min(tokens, most_tokens(draft)) - draft.line_tokens(f"{texts.ELSEWHERE}:")
    groups = defaultdict[int, list[str]](list)  # by message
    for name in sorted(unseen, key=lambda name: (-scores[name] / (len(name) + PADDING), name)):
        group = groups[last_seen[name]]
        tokens -= draft.count(f" {name}")
        earns_its_own_line = len(group) + 1 == SMALLEST_GROUP  # once this name has joined the group
        if earns_its_own_line:
            tokens -= draft.line_tokens(_group_label(draft, last_seen[name])) + COLON_TOKENS
        if tokens < 0:
            break
        group.append(name)

    lines = []
    for message, names in sorted(groups.items()):
        if len(names) >= SMALLEST_GROUP:
            lines.append(f"{_group_label(draft, message)}: {' '.join(names)}")
    elsewhere: list[str] = []
    for names in groups.values():
        if len(names) < SMALLEST_GROUP:
            elsewhere += names
    if elsewhere:
        lines.append(f"{texts.ELSEWHERE}: {' '.join(elsewhere)}")
    return SectionBody("\n".join(lines))


def most_tokens(draft: Draft) -> int:
    """The most that the list may take. The names beyond that are seldom needed, and a long list is hard to read."""
    return max(int(draft.note_tokens * MOST_SHARE), ALWAYS_ALLOWED)


def names_in_use(draft: Draft) -> dict[str, float]:
    """The names in the latest requests, answers and calls, each with how much of the work is about it."""
    in_use = defaultdict[str, float](float)
    written = (seen for seen in _newest_first(draft) if not seen.is_result)
    for seen in islice(written, IN_USE_MESSAGES):
        names = names_in(seen.text[:IN_USE_READ])
        for name in names:
            crowding = sqrt(len(names))  # a message with many names is less about each of them
            in_use[name] += seen.freshness / crowding / MENTIONS_TO_BE_IN_USE
    return in_use


def _shown_names(draft: Draft) -> set[str]:
    """The names that the prompt holds anyway, with the parts of those that have dots."""
    shown = set()
    for text in draft.visible_texts():
        for name in names_in(text):
            shown.add(name)
            shown.update(name.split("."))
    return shown


def _scored(draft: Draft) -> tuple[dict[str, float], dict[str, int]]:
    """Each name's score, and the message in which it was last seen."""
    history = list(_newest_first(draft))
    imported: set[bytes] = set()
    for seen in history:
        if seen.is_result:
            imported.update(_words(" ".join(IMPORTS.findall(seen.text[:IMPORTS_WITHIN]))))

    scores = defaultdict[str, float](float)
    last_seen: dict[str, int] = {}
    for seen in history:
        names = names_in(seen.text, imported if seen.is_result else ())
        if not names:
            continue
        weight = (1 if seen.is_result else USED_WEIGHT) * seen.freshness / len(names) ** CROWD_DECAY
        for name in names:
            scores[name] += weight
            last_seen.setdefault(name, seen.message)
    return scores, last_seen


def _newest_first(draft: Draft) -> Iterator[_Seen]:
    """The texts in which names are looked for. A chat without calls has none: its dialogue uses the room better."""
    if not draft.actions:
        return
    unread = {True: READ_IN_ALL, False: READ_IN_ALL}  # by whether the message is a result
    age = 0
    for index in reversed(range(len(draft.messages))):
        message = draft.messages[index]
        if message.role == "assistant":
            age += 1
        is_result = message.role == "tool"
        if unread[is_result] <= 0:
            continue
        # A client's notices are left out, with their token counters and times.
        text = "\n".join((draft.speakers.text(index, "person", "assistant", "result"), *argument_strings(message)))
        if index in draft.action_by_result and draft.action_by_result[index].command:
            text = "\n".join(lines_of(text, MOST_CHARACTERS_READ))  # the agent's wrapping has ids of its own
        if len(text) > MOST_CHARACTERS_READ:
            text = text[:MOST_CHARACTERS_READ].rpartition(" ")[0]
        unread[is_result] -= len(text) + MESSAGE_OVERHEAD
        if not (is_result and _is_a_listing(text)):
            yield _Seen(index, text, freshness(age), is_result)


def _is_a_listing(result: str) -> bool:
    """Whether it lists a folder. Few of those files are ever needed, and listing them again is cheap."""
    lines = result.split("\n", LONG_LISTING)[:LONG_LISTING]
    paths = sum(bool(_LISTED_PATH.fullmatch(line)) for line in lines)
    return paths > LONG_LISTING * LISTING_SHARE


def _group_label(draft: Draft, index: int) -> str:
    """Where a group of names is from: the message's number and, for a result, its file or the call that fetched it."""
    number = f"#{draft.message_number(index)}"
    action = draft.action_by_result.get(index)
    if action and action.accesses:
        return f"{number} {base_name(action.accesses[0].path)}"
    if action and effect_of(action) == "fetches":
        return f"{number} {call_label(action, CALL_LENGTH)}"
    return number


# Telling a name from a word. Text is split as Latin-1 bytes, which is several times faster than a pattern. Any
# character outside Latin-1 ends a name, as a space does.

_ACCENTED = "".join(filter(str.isalpha, map(chr, range(192, 256))))
_NAME_BYTES = frozenset((string.ascii_letters + string.digits + "_.-@#" + _ACCENTED).encode("latin-1"))
_OTHERS_TO_SPACES = bytes(byte if byte in _NAME_BYTES else ord(" ") for byte in range(256))

_NAME = re.compile(
    r"""
      [a-z][A-Z] | [^\W_]_[^\W_]        # camelCase and snake_case
    | [A-Za-z]-?\d | \d[A-Z]            # letters beside digits, as in INV-2041
    | \w\w\.[a-z] | \w@\w               # a file's name, and a mail address
    | ^\#\d\d                           # a ticket's number
    | ^(?:\d{3,}-)*\d{5,}(?<=.{7})$     # a number of seven characters or more, such as an order's
    """,
    re.VERBOSE,
)
_FILE_OR_ADDRESS = re.compile(r"[\w.-]+\.[a-z]{1,4}|[\w.-]+@[\w.-]+")
_GREP_LINE_NUMBER = re.compile(r"(?<=\.[a-z])([a-z]{0,3})-\d+(?:-.*|$)")  # as in `fares.go-234-`
_NOISE = re.compile(
    r"""
      [\d.]+[A-Za-z]{1,3}               # a duration or a size
    | (?:\d{4}-\d\d-)?\d\dT\d.*         # a time
    | [A-Za-z]+(?:8|16|32|64|128|256)   # a word with a number of bits, such as float64
    | 0x[\da-f]{6,16}                   # an address in memory
    | .*\.pyc | no-?reply@.*
    """,
    re.VERBOSE,
)


def names_in(text: str, imported: Container[bytes] = ()) -> set[str]:
    """The identifiers, file names and ids in a text, without the members of the `imported` libraries."""
    words = _words(text.replace("\\n", " ").replace("\\t", " "))  # those two are white space inside JSON
    # Most words are plain, and these filters drop them without a step of Python for each.
    not_only_letters = filterfalse(bytes.isalpha, words)
    mixed_case = filterfalse(bytes.istitle, filterfalse(bytes.islower, filter(bytes.isalpha, words)))
    names: set[str] = set()
    for word in chain(not_only_letters, mixed_case):
        if SHORTEST_NAME <= len(word) <= LONGEST_NAME:
            names.update(_names_in_word(word, word.partition(b".")[0] in imported))
    return names


def among(names: Mapping[str, object], text: str) -> set[str]:
    """Those of these names that the text has. That is much quicker than finding all of its names."""
    words = text.encode("latin-1", "replace").translate(_OTHERS_TO_SPACES).decode("latin-1")
    return names.keys() & (*words.split(), *words.replace(".", " ").split())


def _words(text: str) -> set[bytes]:
    return set(text.encode("latin-1", "replace").translate(_OTHERS_TO_SPACES).split())


@lru_cache(50_000)
def _names_in_word(word: bytes, from_a_library: bool) -> tuple[str, ...]:
    """A file's name whole. Of a chain such as `self.parser.read_header`, the links that are no plain words."""
    text = word.decode("latin-1").rstrip(".-@").lstrip("-@")
    if "." not in text:
        return (text,) if _is_name(text) and not from_a_library else ()
    text = _GREP_LINE_NUMBER.sub(r"\1", text)
    if _FILE_OR_ADDRESS.fullmatch(text):
        links = [text.lstrip(".")]
    elif from_a_library:
        links = []
    else:
        links = text.split(".")
    return tuple(link for link in links if _is_name(link))


def _is_name(text: str) -> bool:
    return len(text) >= SHORTEST_NAME and bool(_NAME.search(text)) and not _NOISE.fullmatch(text)
