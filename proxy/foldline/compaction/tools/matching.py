"""Finds the tools that a text names, and scores the tools by how well they match it.

`choice.py` asks here to choose each tool's form, and `needs.py` to find the shortened tools that must come back.

A text *names* a tool if it has the tool's name, as in "call get_weather". It *describes* the tool if it has the telling
words of that name, as in "what is the weather?". Scores are made of *terms*, which are the stems of words.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from math import log

from foldline.core.text import stems, words_in
from foldline.core.tools import Definition

# Naming

# Whatever could be a tool's name in a text: `search`, `get-news`, `mcp__git__log` or `functions.get_user`.
_POSSIBLE_NAME = re.compile(r"[\w-]+(?:[.:/][\w-]+)*", re.ASCII)
# Between a server's name and its tool's, as in `git__log`, or between a name and the next word, as in `get_user--then`.
_SEPARATOR = re.compile(r"__|--|[.:/]")
_ORDINARY_WORD = re.compile(r"[A-Za-z][a-z]*")  # `search` or `Read`, but not `get_user` or `WebFetch`
# Cues that an ordinary word is meant as a tool's name, as in "use search", "search(" and "the search tool".
_CUE_BEFORE = re.compile(r"(?:[`'\"*]|\b(?:use|using|call|tool:?) )\Z", re.IGNORECASE)
_CUE_AFTER = re.compile(r"\(| tools?\b")
_INSIDE_A_SENTENCE = re.compile(r"[a-z,] \(?\Z")  # a capital letter after this is a cue too, as in "prefer Read"
LONGEST_CUE = 8  # characters before a word that are searched for a cue


def tools_named_in(text: str, tool_names: Collection[str]) -> list[str]:
    """The tools that the text names, in its order. A name such as `search` counts only where it is used as a name."""
    found: list[str] = []
    by_short_name = _by_short_name(tool_names)
    text = text.replace("\\_", "_")  # Markdown writes `get\_user`
    for match in _POSSIBLE_NAME.finditer(text):
        word = match.group()
        unprefixed = word.removeprefix("functions.")  # OpenAI's models know `get_user` as `functions.get_user`
        if word in tool_names:
            if _is_used_as_a_name(text, match):
                found.append(word)
        elif unprefixed in tool_names:
            found.append(unprefixed)
        else:
            for piece in _SEPARATOR.split(unprefixed):
                short_name = piece.strip("_-").lower()  # Markdown writes `_get-news_` for emphasis
                found += by_short_name.get(short_name, [])
    return list(dict.fromkeys(found))


def _by_short_name(tool_names: Iterable[str]) -> dict[str, list[str]]:
    """The tools by their names in lower case, without the server's name that a client has put in front.

    A person knows `mcp__github__create_issue` as `create_issue`. Short names that are ordinary words are left out.
    """
    by_short_name: dict[str, list[str]] = {}
    for name in tool_names:
        short_name = _SEPARATOR.split(name)[-1]
        if short_name and not _ORDINARY_WORD.fullmatch(short_name):
            by_short_name.setdefault(short_name.lower(), []).append(name)
    return by_short_name


def _is_used_as_a_name(text: str, match: re.Match[str]) -> bool:
    """Whether the matched word, which is spelt like a tool's name, is meant as one. An ordinary word needs a cue."""
    word = match.group()
    is_the_whole_text = word == text.strip()
    if is_the_whole_text or not _ORDINARY_WORD.fullmatch(word):
        return True
    before = text[max(match.start() - LONGEST_CUE, 0) : match.start()]
    if _CUE_BEFORE.search(before) or _CUE_AFTER.match(text, match.end()):
        return True
    return word.istitle() and bool(_INSIDE_A_SENTENCE.search(before))


# Scoring

NAME_WEIGHT = 2  # a word in a tool's name weighs this much, against 1 for a word in its description
# A text describes a tool if it has this share of the weight of the name's words. So "weather" alone describes
# `get_weather`.
DESCRIBED_SHARE = 0.7
# A server's tools stand together in the client's list, and a task that needs one often needs the next. So a tool also
# scores this share of a neighbour's score, and less as their distance grows.
NEIGHBOUR_SHARE = 0.3
FARTHEST_NEIGHBOUR = 6  # tools; about half of a typical server

# No digits, since the time that a client puts in its prompt must not sway a choice.
_WORD_OF_LETTERS = re.compile(r"[^\W\d_]+")
_CAMEL_CASE_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")  # in `getUser`, and in `HTTPServer`


class ToolIndex:
    """The terms of a request's tools. A term weighs by how few tools hold it, so "get" counts for next to nothing."""

    def __init__(self, definitions: Iterable[Definition]) -> None:
        # Both are kept by a tool's name: the terms of that name, and those of the name and the description together.
        self._name_terms: dict[str, set[str]] = {}
        self._all_terms: dict[str, set[str]] = {}
        tools_per_term = Counter[str]()
        for definition in definitions:
            name_terms = _terms_of(definition.name)
            all_terms = name_terms | _terms_of(definition.searchable_text)  # its description and its arguments' names
            self._name_terms[definition.name] = name_terms
            self._all_terms[definition.name] = all_terms
            tools_per_term.update(all_terms)

        tool_count = len(self._all_terms)
        self._weight_by_term: dict[str, float] = {}
        for term, tools_with_term in tools_per_term.items():
            # The inverse document frequency. The 1 keeps it above 0 for a term that every tool holds.
            self._weight_by_term[term] = log((tool_count + 1) / tools_with_term)

    def scores(self, text: str) -> dict[str, float]:
        """Each tool's score by its name, in the client's order. A tool that shares no term with the text scores 0."""
        terms = _terms_of(text)
        scores = {}
        for name, all_terms in self._all_terms.items():
            in_name = terms & self._name_terms[name]
            only_in_description = (terms & all_terms) - in_name
            scores[name] = NAME_WEIGHT * self._total_weight(in_name) + self._total_weight(only_in_description)
        return scores

    def main_words_of_name_are_in(self, name: str, text: str) -> bool:
        """Whether the text has the words that set this tool's name apart, as if its writer had meant the tool."""
        if _ORDINARY_WORD.fullmatch(name):
            return False  # "I think so" does not mean the tool `think`
        name_terms = self._name_terms[name]
        shared_weight = self._total_weight(name_terms & _terms_of(text))
        return shared_weight > 0 and shared_weight >= DESCRIBED_SHARE * self._total_weight(name_terms)

    def words_that_match(self, text: str) -> list[str]:
        """The text's words that match some tool's name or description, and so count towards its score. Sorted."""
        matching = []
        for word in words_in(text):
            if any(term in self._weight_by_term for term in _terms_of(word)):
                matching.append(word)
        return sorted(matching)

    def _total_weight(self, terms: Iterable[str]) -> float:
        # In a fixed order, since a sum of floats depends on it, and every replica must reach the same ranking.
        return sum(self._weight_by_term[term] for term in sorted(terms))


def _terms_of(text: str) -> set[str]:
    """The stems of the words, also of those inside names such as `getUser` and `list_files`."""
    singulars = []
    for word in _WORD_OF_LETTERS.findall(text):
        for part in _CAMEL_CASE_JOINT.split(word):
            # A stem is only a word's first few letters, so a word as short as "tags" would keep its "s" and miss "tag".
            singulars.append(part.removesuffix("s"))
    return stems(" ".join(singulars))


def raised_by_neighbours(scores: dict[str, float]) -> dict[str, float]:
    """Each tool's score, plus the most that one of its neighbours lends it. `scores` must be in the client's order."""
    names = list(scores)
    raised = {}
    for place, name in enumerate(names):
        start = max(place - FARTHEST_NEIGHBOUR, 0)
        stop = min(place + FARTHEST_NEIGHBOUR + 1, len(names))
        most_lent = 0.0
        for other_place in range(start, stop):
            if other_place == place:
                continue
            tools_between = abs(other_place - place) - 1
            nearness = 1 - tools_between / FARTHEST_NEIGHBOUR
            most_lent = max(most_lent, scores[names[other_place]] * NEIGHBOUR_SHARE * nearness)
        raised[name] = scores[name] + most_lent
    return raised


def best_scoring(scores: dict[str, float], most: int) -> list[str]:
    """The tools with the highest scores above 0, best first. Of equals, the one that the client lists first wins."""
    matching = [name for name, score in scores.items() if score > 0]
    return sorted(matching, key=lambda name: -scores[name])[:most]
