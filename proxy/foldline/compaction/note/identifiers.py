"""Tells a name from an ordinary word. A *name* is an identifier, a file's name or an id, such as `INV-2041`.

The note's list of names and its excerpts both ask here. A fold reads megabytes, so text is split into words as Latin-1
bytes, which is several times faster than a pattern. Any character outside Latin-1 ends a word, as a space does.

A word is a run of letters, digits and `_.-@#`, so `self.parser.read_header` is one word. Its *links* are the pieces
between the dots.
"""

import re
import string
from collections import Counter
from collections.abc import Container, Set
from functools import lru_cache
from itertools import chain, filterfalse

SHORTEST_NAME, LONGEST_NAME = 6, 79  # characters; the model can guess a shorter name, and a longer word is data
REMEMBERED_WORDS = 50_000  # whose names are cached, since each fold of a conversation reads the same texts again

# A statement that imports something, up to and including its line break.
IMPORT_STATEMENT = re.compile(
    r"""
    ^(?:
        (?:from\ \S+\ )?import(?:\ type)?\ [({][^)}]*[)}].*   # import { a, b } from "c", which may span lines
      | (?:import|package|using|use|\#include)\ \S.*          # import os
      | from\ \S+\ import\ .*                                 # from os import path
      | (?:const|var)\ .{1,200}\ =\ require\(.*               # const fs = require("fs")
    )\n
    """,
    re.MULTILINE | re.VERBOSE,
)

_LATIN_1_ACCENTED_LETTERS = "".join(chr(code) for code in range(0xC0, 0x100) if chr(code).isalpha())
_WORD_CHARACTERS = string.ascii_letters + string.digits + "_.-@#" + _LATIN_1_ACCENTED_LETTERS
_WORD_BYTES = frozenset(_WORD_CHARACTERS.encode("latin-1"))
# A table for `bytes.translate`, which turns every byte that cannot be in a word into a space.
_OTHER_BYTES_TO_SPACES = bytes(byte if byte in _WORD_BYTES else ord(" ") for byte in range(256))

# Any one of these, anywhere in a word, marks it as a name.
_SIGN_OF_A_NAME = re.compile(
    r"""
      [a-z][A-Z] | [^\W_]_[^\W_]        # camelCase and snake_case
    | [A-Za-z]-?\d | \d[A-Z]            # letters beside digits, as in INV-2041
    | \w\w\.[a-z] | \w@\w               # a file's name, and a mail address
    | ^\#\d\d                           # a ticket's number, as in #10452
    | ^(?:\d{3,}-)*\d{5,}(?<=.{7})$     # a number of 7 characters or more, such as an order's 114-3941689
    """,
    re.VERBOSE,
)
# Words that have such a sign, but that nobody needs again.
_NOT_WORTH_KEEPING = re.compile(
    r"""
      [\d.]+[A-Za-z]{1,3}               # a duration or a size, such as 1500ms
    | (?:\d{4}-\d\d-)?\d\dT\d.*         # a time, such as 2026-01-28T05
    | [A-Za-z]+(?:8|16|32|64|128|256)   # a word with a number of bits, such as float64
    | 0x[\da-f]{6,16}                   # an address in memory
    | .*\.pyc | no-?reply@.*            # a compiled Python file, and a mail address that nobody reads
    """,
    re.VERBOSE,
)
_FILE_OR_MAIL_ADDRESS = re.compile(r"[\w.-]+\.[a-z]{1,4}|[\w.-]+@[\w.-]+")  # `fares.go`, or `ann@example.com`
# `grep -A1` starts a line with `fares.go-234-`. The group is the file's name without that number.
_FILE_WITH_LINE_NUMBER = re.compile(r"(.*?\.[a-z]{1,4})-\d+(?:-.*)?")


def count_names(text: str, imported_words: Container[bytes] = ()) -> Counter[str]:
    """How often the text has each name. A word whose first link is in `imported_words` is a library's, and left out.

    So `import requests` leaves out `requests.Session`. A file's name or a mail address counts all the same.
    """
    words = _split_into_words(text.replace("\\n", " ").replace("\\t", " "))  # those two are white space inside JSON
    # Most words are ordinary, such as "the" or "Then". These filters drop them without a step of Python for each.
    with_digits_or_signs = filterfalse(bytes.isalpha, words)  # "INV-2041"
    only_letters = filter(bytes.isalpha, words)
    with_capitals = filterfalse(bytes.islower, only_letters)
    with_inner_capitals = filterfalse(bytes.istitle, with_capitals)  # "readHeader"
    candidates = Counter(chain(with_digits_or_signs, with_inner_capitals))

    names = Counter[str]()
    for word, times in candidates.items():
        if SHORTEST_NAME <= len(word) <= LONGEST_NAME:
            first_link = word.partition(b".")[0]
            for name in _names_in_word(word, is_from_a_library=first_link in imported_words):
                names[name] += times
    return names


def words_in_imports(text: str) -> set[bytes]:
    """The words of the text's import statements, in the form that `count_names` takes them."""
    return set(_split_into_words(" ".join(IMPORT_STATEMENT.findall(text))))


def names_present_in(names: Set[str], text: str) -> set[str]:
    """Which of `names` the text has, as a word or as a link. This is much quicker than `count_names`."""
    spaced = _with_spaces_between_words(text).decode("latin-1")
    words_and_links = {*spaced.split(), *spaced.replace(".", " ").split()}
    return {word for word in words_and_links if word in names}


def without_unfinished_word(text: str) -> str:
    """A text that was cut short, without the word that the cut may have split. Half a name is a wrong one."""
    return text.rstrip(_WORD_CHARACTERS)


def _split_into_words(text: str) -> list[bytes]:
    return _with_spaces_between_words(text).split()


def _with_spaces_between_words(text: str) -> bytes:
    return text.encode("latin-1", "replace").translate(_OTHER_BYTES_TO_SPACES)


@lru_cache(REMEMBERED_WORDS)
def _names_in_word(word: bytes, *, is_from_a_library: bool) -> tuple[str, ...]:
    """A file's name or a mail address stays whole. Any other word is split, and each link may be a name."""
    text = word.decode("latin-1").rstrip(".-@").lstrip("-@")  # without the punctuation of the sentence around it
    from_grep = _FILE_WITH_LINE_NUMBER.fullmatch(text)
    if from_grep:
        text = from_grep[1]

    if "." in text and _FILE_OR_MAIL_ADDRESS.fullmatch(text):
        candidates = [text.lstrip(".")]
    elif is_from_a_library:
        candidates = []
    else:
        candidates = text.split(".")
    return tuple(candidate for candidate in candidates if _is_name(candidate))


def _is_name(text: str) -> bool:
    if len(text) < SHORTEST_NAME or _NOT_WORTH_KEEPING.fullmatch(text):
        return False
    return bool(_SIGN_OF_A_NAME.search(text))
