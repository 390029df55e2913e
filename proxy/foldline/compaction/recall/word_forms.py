"""The other forms of a word, in languages that the search index cannot stem. `terms.py` searches for all of them.

A *form* is written as in a search query: `"дача"` is that word, and `"квартир"*` is any word that starts so. The rules
know only the affixes of nouns, since questions are about people and things. Some of the forms that they make are no
words at all, and those match nothing.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple


class Language(NamedTuple):
    sign_in_a_text: re.Pattern[str]  # a text counts as being in this language if this is found in it
    whole_word: re.Pattern[str]  # any word in its alphabet, in lower case
    prefixes: Sequence[str]
    endings: Sequence[str]
    shortest_stem: int  # letters that must be left when a prefix or an ending is taken off
    # A stem of so many letters is searched for with the wildcard `*`. A shorter stem starts unrelated words, as that of
    # the name "Маша" starts "машина" (car), so it is searched for with each of the endings.
    shortest_wildcard_stem: int


RUSSIAN = Language(
    sign_in_a_text=re.compile("[а-яА-Я]"),
    whole_word=re.compile("[а-я]+"),
    prefixes=(),
    endings="а я у ю е и ы о ь й ой ей ом ем ов ев ам ям ах ях ами ями".split(),  # noqa: SIM905
    shortest_stem=2,  # as in the name "Оля" and its form "Олей"
    shortest_wildcard_stem=5,
)
# The article, "and" and the short prepositions are written as part of the next word: "the hotel" is "الفندق", and
# "at a hotel" is "بفندق". The endings are those of the feminine, of the plural and of "my", "your" and so on.
ARABIC = Language(
    sign_in_a_text=re.compile("[ء-ي]"),
    whole_word=re.compile("[ء-ي]+"),
    prefixes="ال و ب ل ف ك لل وال بال فال كال وب ول".split(),  # noqa: SIM905
    endings="ة ات ي ك ه ها نا كم هم تي تك ته تها تنا".split(),  # noqa: SIM905
    shortest_stem=3,
    shortest_wildcard_stem=3,
)
# German shares its alphabet with English, so it is told by its commonest words. The wildcard also finds the compounds
# that start with a stem, such as "Reparaturkosten" for "Reparatur".
GERMAN = Language(
    sign_in_a_text=re.compile(
        r"\b(?![A-Z]{2})"  # "IST" and "DER" are acronyms in English
        r"(?i:der|das|dem|eine?[mnr]?|und|ist|sind|ich|wir|nicht|wie|wo|wer|wann|welche[mnrs]?|meine?[mnr]?)\b"
    ),
    whole_word=re.compile("[a-zäöüß]+"),
    prefixes=(),
    endings=("e", "n", "s", "en", "er", "es", "ern"),
    shortest_stem=3,  # "Tag" (day), in "Tagen"
    shortest_wildcard_stem=5,
)


def languages_of(text: str) -> list[Language]:
    """Those of the languages above that the text shows a sign of."""
    return [language for language in (RUSSIAN, ARABIC, GERMAN) if language.sign_in_a_text.search(text)]


def forms_of(word: str, languages: Sequence[Language]) -> list[str]:
    """The forms of a word in lower case, with its bare stem first. Empty if it is in none of these languages."""
    forms = []
    for language in languages:
        if not language.whole_word.fullmatch(word):
            continue
        for stem in _stems(word, language):
            for prefix in ("", *language.prefixes):
                if len(stem) >= language.shortest_wildcard_stem:
                    forms.append(f'"{prefix}{stem}"*')
                else:
                    forms += [f'"{prefix}{stem}{ending}"' for ending in ("", *language.endings)]
    return forms


def _stems(word: str, language: Language) -> list[str]:
    """The word without its ending, once for each prefix that it may have. The shortest comes first.

    There may be several, since a letter that looks like a prefix may belong to the stem, as the "ف" of "فندق" does.
    """
    stems = []
    for prefix in ("", *language.prefixes):
        rest = word.removeprefix(prefix)
        if word.startswith(prefix) and len(rest) >= language.shortest_stem:
            stems.append(_without_ending(rest, language))
    return sorted(stems, key=len)


def _without_ending(word: str, language: Language) -> str:
    """The word without its longest ending that leaves a stem of enough letters. Unchanged if it has no such ending."""
    stem = word
    for ending in language.endings:
        shortened = word.removesuffix(ending)
        if language.shortest_stem <= len(shortened) < len(stem):
            stem = shortened
    return stem


# Compounds

SHORTEST_FIRST_PART = 3  # letters, as in "Kfz" or "Bau"
SHORTEST_LAST_PART = 5  # letters; shorter tails, such as "line" or "port", end many words by chance
# A German noun that is long enough to be a compound, such as "Mietvertrag".
_LONG_NOUN = re.compile(r"\b[A-ZÄÖÜ][a-zäöüß]{9,40}\b")
# English has such words too, but "action" must not find "Transaction". German uses none of these small words.
_SIGN_OF_ENGLISH = re.compile(r"\b(?:the|and|is|are|of|to|for|with|that|this|it|you)\b")


def tails_of_compounds(text: str) -> list[str]:
    """Every tail that may be the last part of a compound in the text. A search index takes them as further words.

    A *tail* is a noun without its first few letters: "Mietvertrag" gives "tvertrag", "vertrag", "ertrag" and "rtrag".
    The last part says what the thing is, so "Versicherung" must find "Hausratversicherung". Only a dictionary could
    tell where that part starts.
    """
    nouns = dict.fromkeys(_LONG_NOUN.findall(text))
    if nouns and _SIGN_OF_ENGLISH.search(text) and not GERMAN.sign_in_a_text.search(text):
        return []
    tails = []
    for noun in nouns:
        for start in range(SHORTEST_FIRST_PART, len(noun) - SHORTEST_LAST_PART + 1):
            tails.append(noun[start:])
    return tails
