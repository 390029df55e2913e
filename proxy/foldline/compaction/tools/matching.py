"""Finds the tools that a text names, and ranks the tools by how well they match it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from math import log

from foldline.core.text import stems, words_in
from foldline.core.tools import Definition

NAME_WEIGHT = 2  # a word in a tool's name weighs this much, against 1 for a word in its description
# A server's tools stand together in the list, and a task that needs one often needs the next. So a tool also scores
# this share of each neighbour's score, which falls with their distance.
NEIGHBOUR_SHARE = 0.3
FARTHEST_NEIGHBOUR = 6  # tools; about half of a typical server
# A text describes a tool if it has this share of the weight of the name's words. So "weather" alone describes
# `get_weather`.
DESCRIBED_SHARE = 0.7

_WORD = re.compile(r"[^\W\d_]+")  # no digits, since a client's clock must not sway a choice
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_NAME = re.compile(r"[\w-]+(?:[.:/][\w-]+)*", re.ASCII)
_JOINER = re.compile(r"__|--|[.:/]")  # between a server's name and its tool's, or between a name and the next word
_ORDINARY_WORD = re.compile(r"[A-Za-z][a-z]*")
# Cues that an ordinary word is meant as a tool's name, as in "use search", "search(" and "the search tool".
_CUE_BEFORE = re.compile(r"(?:[`'\"*]|\b(?:use|using|call|tool:?) )\Z", re.IGNORECASE)
_CUE_AFTER = re.compile(r"\(| tools?\b")
_INSIDE_A_SENTENCE = re.compile(r"[a-z,] \(?\Z")  # a capital letter there is a cue too, as in "prefer Read"
LONGEST_CUE = 8  # characters before a word that are searched for a cue


def named_in(text: str, names: Collection[str]) -> list[str]:
    """The tools that the text names, in its order. A name such as `search` counts only where it is used as a name."""
    found: list[str] = []
    by_own_name = _by_own_name(names)
    text = text.replace("\\_", "_")  # as Markdown escapes it
    for match in _NAME.finditer(text):
        word = match[0]
        if word in names:
            if word == text.strip() or _is_used_as_a_name(text, match):
                found.append(word)
            continue
        word = word.removeprefix("functions.")  # as OpenAI's models know their tools
        if word in names:
            found.append(word)
            continue
        for piece in _JOINER.split(word):
            found += by_own_name.get(piece.strip("_-").lower(), [])
    return list(dict.fromkeys(found))


def _by_own_name(names: Iterable[str]) -> dict[str, list[str]]:
    """The tools by their names in lower case, without the server's name that a client has put in front.

    A person knows `mcp__github__create_issue` as `create_issue`. Names that are ordinary words are left out.
    """
    by_own_name: dict[str, list[str]] = {}
    for name in names:
        own_name = _JOINER.split(name)[-1]
        if own_name and not _ORDINARY_WORD.fullmatch(own_name):
            by_own_name.setdefault(own_name.lower(), []).append(name)
    return by_own_name


def _is_used_as_a_name(text: str, match: re.Match[str]) -> bool:
    word = match[0]
    if not _ORDINARY_WORD.fullmatch(word):
        return True
    before = text[max(match.start() - LONGEST_CUE, 0) : match.start()]
    if _CUE_BEFORE.search(before) or _CUE_AFTER.match(text, match.end()):
        return True
    return word.istitle() and bool(_INSIDE_A_SENTENCE.search(before))


def terms_of(text: str) -> set[str]:
    """The stems of the words, also of those inside names such as `getUser` and `list_files`."""
    words = []
    for word in _WORD.findall(text):
        words += [part.removesuffix("s") for part in _CAMEL_CASE_BOUNDARY.split(word)]
    return stems(" ".join(words))


class ToolIndex:
    """A term weighs by how few tools hold it, so that "get" and "the" count for next to nothing."""

    def __init__(self, definitions: Iterable[Definition]) -> None:
        self._name_terms: dict[str, set[str]] = {}
        self._all_terms: dict[str, set[str]] = {}
        holders = Counter[str]()
        for definition in definitions:
            name_terms = terms_of(definition.name)
            all_terms = name_terms | terms_of(definition.about)
            self._name_terms[definition.name] = name_terms
            self._all_terms[definition.name] = all_terms
            holders.update(all_terms)
        tools = len(self._all_terms)
        self._weights = {term: log((tools + 1) / count) for term, count in holders.items()}

    def scores(self, text: str) -> dict[str, float]:
        """By each tool's name, in the client's order. A tool that shares no word with the text scores 0."""
        terms = terms_of(text)
        scores = {}
        for name, all_terms in self._all_terms.items():
            in_name = terms & self._name_terms[name]
            elsewhere = (terms & all_terms) - in_name
            scores[name] = NAME_WEIGHT * self._weight(in_name) + self._weight(elsewhere)
        return scores

    def is_described_by(self, name: str, text: str) -> bool:
        """Whether the text has the words that set this tool's name apart, as if its writer had meant the tool."""
        if _ORDINARY_WORD.fullmatch(name):
            return False  # "I think so" does not mean the tool `think`
        name_terms = self._name_terms[name]
        shared = self._weight(name_terms & terms_of(text))
        return shared > 0 and shared >= DESCRIBED_SHARE * self._weight(name_terms)

    def words_that_match(self, text: str) -> list[str]:
        """The text's words that match some tool's name or description, and so count towards its score."""
        words = words_in(text)
        return sorted(word for word in words if not terms_of(word).isdisjoint(self._weights))

    def _weight(self, terms: Iterable[str]) -> float:
        # In a fixed order, since a sum of floats depends on it, and every replica must reach the same ranking.
        return sum(self._weights[term] for term in sorted(terms))


def with_neighbours(scores: Sequence[float]) -> list[float]:
    """The scores of the tools in the client's order, each raised by the best of its neighbours."""
    raised = []
    for index, score in enumerate(scores):
        lift = 0.0
        for other in range(max(index - FARTHEST_NEIGHBOUR, 0), min(index + FARTHEST_NEIGHBOUR + 1, len(scores))):
            if other != index:
                nearness = 1 - (abs(other - index) - 1) / FARTHEST_NEIGHBOUR
                lift = max(lift, scores[other] * NEIGHBOUR_SHARE * nearness)
        raised.append(score + lift)
    return raised


def best_of(scores: dict[str, float], most: int) -> list[str]:
    """The tools with the highest scores, best first. Of equals, the one that the client lists first comes first."""
    matching = [name for name, score in scores.items() if score > 0]
    return sorted(matching, key=lambda name: -scores[name])[:most]
