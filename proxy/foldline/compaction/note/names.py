"""The section that lists the project's identifiers, file names and ids that are nowhere else in the prompt.

    #7 fares.go: fareTotal OpenLedger retry_budget
    elsewhere: INV-2041

Names are grouped by the message in which each was last seen. Those of small groups share the last line.

A name that a result has only in its imports, or as a member of something imported, is a library's. So
`bytes.NewBuffer` in a file that was read is left out, and a function that the file defines is not.
"""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from math import sqrt
from typing import NamedTuple

from foldline.agents.calls.effects import effect_of
from foldline.agents.calls.file_access import base_name
from foldline.agents.calls.output import output_lines
from foldline.compaction.note import texts
from foldline.compaction.note.draft import CHARACTERS_READ_PER_TEXT, Draft, SectionBody, argument_strings, weight_by_age
from foldline.compaction.note.identifiers import count_names, without_unfinished_word, words_in_imports
from foldline.compaction.note.labels import call_label

# The size of the list. Names beyond it are seldom needed, and a long list is hard to read.
LARGEST_SHARE_OF_NOTE = 1 / 6
TOKENS_ALWAYS_ALLOWED = 300  # even where that share of a small note is less

# Ranking. A name's score adds up over the messages that have it. The figures were tuned on recorded coding runs.
WRITTEN_WEIGHT = 5  # against 1 for a name in a result; a name that the person or the model wrote is known to matter
CROWDING_EXPONENT = 0.2  # a name that is one of 32 in its message counts half as much as one that stands alone
PADDING_TOKENS = 3  # are added to each name's cost, so that a name does not win only by being short
FEWEST_TOKENS_PER_NAME = 2  # hardly any name takes fewer, which bounds how many candidates have to be counted

# The lines of the list.
SMALLEST_GROUP = 3  # names from one message; fewer do not repay the tokens that say where they are from
COLON_TOKENS = 1  # of the colon between a group's label and its names
CALL_LABEL_LENGTH = 60  # characters of the call that a group of names came from

# Limits on reading, which bound the time that a fold takes.
CHARACTERS_READ_IN_ALL = 300_000  # of the latest results, and as many again of the other messages
CHARACTERS_CHARGED_PER_MESSAGE = 100  # on top of its text, so that empty messages use that limit up too
CHARACTERS_SEARCHED_FOR_IMPORTS = 3000  # at the start of a result

# A name's *use* is a second score, which counts only the latest messages that the person or the model wrote. It does
# not rank this list. The section of excerpts goes by it, to prefer the parts of files that have names with much use.
MESSAGES_SHOWING_USE = 100  # how many of those messages are read
CHARACTERS_SHOWING_USE = 4000  # at the start of each of those
MENTIONS_FOR_FULL_USE = 4  # sets the scale: the use is about 1 if so many of the newest messages name nothing else

# Telling a folder's listing from other results.
LINES_OF_A_LISTING = 30  # a shorter list of files is the result of a search, and each of them may matter
PATH_SHARE_OF_A_LISTING = 0.8  # of those first lines, more than this share are paths; the rest are titles and totals
_LINE_OF_A_LISTING = re.compile(
    r"""
      [-dl][-rwxsSt]{9}.*                           # -rw-r--r-- 1 me me 120 Jan 5 a.rst
    | (?![^./]*\d[^./]*$ | [^/]*\w@)                # neither an id such as INV-2041 nor a mail address, but
      [\ |│├└─-]{0,40} [\w./@+\[\]$-]{1,300}        # ./docs/a.rst, perhaps after the branches that `tree` draws
    """,
    re.VERBOSE,
)


class _MessageText(NamedTuple):
    """What is searched of one message: its text, and the arguments of its calls."""

    message_index: int
    text: str
    weight_by_age: float  # 1 for the newest message, and less for older ones
    is_result: bool


class _FoundNames(NamedTuple):
    scores: dict[str, float]  # by name; the higher, the likelier the model is to need it again
    last_seen: dict[str, int]  # by name, the index of the latest message that has it


def body(draft: Draft, tokens: int) -> SectionBody:
    scores, last_seen = draft.cached(_find_names)
    tokens_left = min(tokens, most_tokens(draft)) - draft.count_line(f"{texts.ELSEWHERE}:")
    names_by_message = defaultdict[int, list[str]](list)
    for name in _best_missing_names(draft, scores, tokens_left):
        group = names_by_message[last_seen[name]]
        tokens_left -= _name_tokens(draft, name)
        completes_a_group = len(group) + 1 == SMALLEST_GROUP
        if completes_a_group:
            tokens_left -= draft.count_line(_group_label(draft, last_seen[name])) + COLON_TOKENS
        if tokens_left < 0:
            break
        group.append(name)
    return SectionBody(_list_text(draft, names_by_message))


def most_tokens(draft: Draft) -> int:
    return max(int(draft.note_tokens * LARGEST_SHARE_OF_NOTE), TOKENS_ALWAYS_ALLOWED)


def names_in_use(draft: Draft) -> dict[str, float]:
    """The names that the person and the model wrote lately, each with its use, which has no upper bound."""
    use = defaultdict[str, float](float)
    written = (message for message in _texts_newest_first(draft) if not message.is_result)
    for message in islice(written, MESSAGES_SHOWING_USE):
        names = count_names(message.text[:CHARACTERS_SHOWING_USE])
        crowding = sqrt(len(names))  # a message with many names is less about each of them
        for name in names:
            use[name] += message.weight_by_age / crowding / MENTIONS_FOR_FULL_USE
    return use


# Choosing


def _best_missing_names(draft: Draft, scores: Mapping[str, float], room: int) -> list[str]:
    """The names that the prompt lacks, by their score for each token. So a long id must score more than a word."""
    missing = sorted(scores.keys() - _visible_names(draft))  # sorted, so that ties fall the same way on every replica
    candidates = heapq.nlargest(room // FEWEST_TOKENS_PER_NAME, missing, key=lambda name: scores[name])

    def score_per_token(name: str) -> float:
        return scores[name] / (_name_tokens(draft, name) + PADDING_TOKENS)

    return sorted(candidates, key=score_per_token, reverse=True)


def _name_tokens(draft: Draft, name: str) -> int:
    return draft.count(f" {name}")


def _visible_names(draft: Draft) -> set[str]:
    """The names that the prompt holds anyway. `fare_table.go` counts for `fare_table` too."""
    visible = set()
    for text in draft.unfolded_texts_and_sections_so_far():
        for name in count_names(text):
            visible.add(name)
            visible.update(name.split("."))
    return visible


def _find_names(draft: Draft) -> _FoundNames:
    messages = list(_texts_newest_first(draft))
    # If "requests" is among these words, `count_names` leaves out `requests.Session`.
    imported_words: set[bytes] = set()  # encoded, since `count_names` searches encoded text for speed
    for message in messages:
        if message.is_result:
            imported_words |= words_in_imports(message.text[:CHARACTERS_SEARCHED_FOR_IMPORTS])

    scores = defaultdict[str, float](float)
    last_seen: dict[str, int] = {}
    for message in messages:
        if message.is_result:
            names = count_names(message.text, imported_words)
            weight = message.weight_by_age
        else:
            names = count_names(message.text)
            weight = message.weight_by_age * WRITTEN_WEIGHT
        crowding = len(names) ** CROWDING_EXPONENT
        for name, times in names.items():
            # A name that recurs stands out, as does the file with the most hits in a search. Each repeat adds less.
            scores[name] += weight * sqrt(times) / crowding
            last_seen.setdefault(name, message.message_index)
    return _FoundNames(scores, last_seen)


# Reading the history


def _texts_newest_first(draft: Draft) -> Iterator[_MessageText]:
    """The texts in which names are looked for. A chat without calls has none: its dialogue uses the room better."""
    if not draft.all_actions:
        return
    characters_left = {"results": CHARACTERS_READ_IN_ALL, "others": CHARACTERS_READ_IN_ALL}
    answers_since = 0
    for index in reversed(range(len(draft.messages))):
        role = draft.messages[index].role
        if role == "assistant":
            answers_since += 1
        is_result = role == "tool"
        kind = "results" if is_result else "others"
        if characters_left[kind] <= 0:
            continue
        text = _searched_text(draft, index)
        characters_left[kind] -= len(text) + CHARACTERS_CHARGED_PER_MESSAGE
        if not (is_result and _is_a_long_list_of_paths(text)):
            yield _MessageText(index, text, weight_by_age(answers_since), is_result)


def _searched_text(draft: Draft, index: int) -> str:
    """The message without what the client added: notices, instructions and material.

    The token counters and times in a notice would pass for ids.
    """
    words_and_output = draft.speakers.text(index, "person", "assistant", "result")
    text = "\n".join((words_and_output, *argument_strings(draft.messages[index])))
    action = draft.action_by_result.get(index)
    if action and action.command:
        # This drops the lines that an agent puts around a command's output, such as "Chunk ID: d7198b".
        text = "\n".join(output_lines(text, CHARACTERS_READ_PER_TEXT))
    if len(text) > CHARACTERS_READ_PER_TEXT:
        text = without_unfinished_word(text[:CHARACTERS_READ_PER_TEXT])
    return text


def _is_a_long_list_of_paths(result: str) -> bool:
    """Such a result gives no names, since few of its files are ever needed, and listing them again is cheap."""
    first_lines = result.split("\n", LINES_OF_A_LISTING)[:LINES_OF_A_LISTING]
    paths = [line for line in first_lines if _LINE_OF_A_LISTING.fullmatch(line)]
    return len(paths) > LINES_OF_A_LISTING * PATH_SHARE_OF_A_LISTING


# Writing


def _list_text(draft: Draft, names_by_message: Mapping[int, list[str]]) -> str:
    lines = []
    ungrouped: list[str] = []
    for index, names in sorted(names_by_message.items()):
        if len(names) >= SMALLEST_GROUP:
            lines.append(f"{_group_label(draft, index)}: {' '.join(names)}")
        else:
            ungrouped += names
    if ungrouped:
        lines.append(f"{texts.ELSEWHERE}: {' '.join(ungrouped)}")
    return "\n".join(lines)


def _group_label(draft: Draft, index: int) -> str:
    """Where a group of names is from: the message's number and, for a result, its file or the call that fetched it."""
    number = f"#{draft.message_number(index)}"
    action = draft.action_by_result.get(index)
    if action and action.accesses:
        return f"{number} {base_name(action.accesses[0].path)}"
    if action and effect_of(action) == "fetches":
        return f"{number} {call_label(action, CALL_LABEL_LENGTH)}"
    return number
