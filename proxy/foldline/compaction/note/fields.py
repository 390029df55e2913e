"""Compares one field, such as the argument `to`, across a run of like calls: what they share, and what is each one's.

"Invoice 17 is overdue", "Invoice 18 is overdue"   ->   the template "Invoice … is overdue", and "17" and "18"
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from statistics import median

from foldline.compaction.note import texts
from foldline.compaction.note.draft import FoldedCall
from foldline.core.text import one_line

MOST_FIELDS = 12  # of a call's arguments, and as many of its result
LONGEST_TEMPLATE = 120  # characters
SHORT_VALUE = 48  # characters; a field that differs by more is a body or a hash, and tells no call from another
USUAL_SHARE = 0.8  # of the calls; a word that so many have is part of the template, and so many must fit that

# Paths and addresses are split too, since the id in `/orders/17/refund` is all that differs there.
_WORD = re.compile(r"""[^\s,"'{}/?&=]+""")


@dataclass(eq=False)
class Field:
    name: str
    template: str  # the words that most calls have, with a mark for the others
    own: Mapping[FoldedCall, str]  # the words in which each call differs
    exceptions: Collection[FoldedCall]  # calls that do not fit the template; `own` has their whole value

    @cached_property
    def choices(self) -> int:
        """How many different values it has."""
        return len(set(self.own.values()))

    @cached_property
    def varies(self) -> bool:
        """Whether most calls have words of their own here."""
        return 2 * sum(map(bool, self.own.values())) >= len(self.own)

    @cached_property
    def is_short(self) -> bool:
        return median(map(len, self.own.values())) <= SHORT_VALUE

    @property
    def has_a_pattern(self) -> bool:
        return self.template != texts.SKIPPED


def compared(fields: Mapping[FoldedCall, Mapping[str, str]]) -> list[Field]:
    """The commonest fields of these calls, each of which is given with its own fields by name."""
    names = Counter[str]()
    for own_fields in fields.values():
        names.update(own_fields.keys())
    commonest = []
    for name, _ in names.most_common(MOST_FIELDS):
        values = {call: own_fields.get(name, texts.NOT_GIVEN) for call, own_fields in fields.items()}
        commonest.append(_field(one_line(name, SHORT_VALUE), values))
    return commonest


def _field(name: str, values: Mapping[FoldedCall, str]) -> Field:
    words = {call: set(_WORD.findall(value)) for call, value in values.items()}
    spread = Counter[str]()
    for own_words in words.values():
        spread.update(own_words)
    least = len(values) * USUAL_SHARE
    usual = {word for word, calls in spread.items() if calls >= least}
    fitting = [call for call in values if usual <= words[call]]
    if len(fitting) < least:  # some of the words are common only by chance, as in prose
        usual = {word for word in usual if spread[word] == len(values)}
        fitting = list(values)
    if not usual:
        return Field(name, texts.SKIPPED, values, ())

    own = dict(values)
    for call in fitting:
        stretches = [values[call][start:end] for start, end in _own_stretches(values[call], usual)]
        own[call] = f" {texts.SKIPPED} ".join(stretches)
    # The template is made from the call whose own part is of middling length.
    template = values[sorted(fitting, key=lambda call: len(own[call]))[(len(fitting) - 1) // 2]]
    for start, end in reversed(_own_stretches(template, usual)):
        template = template[:start] + texts.SKIPPED + template[end:]
    return Field(name, one_line(template, LONGEST_TEMPLATE), own, values.keys() - fitting)


def _own_stretches(value: str, usual: Collection[str]) -> list[tuple[int, int]]:
    """Where each stretch of words that are not `usual` starts and ends."""
    stretches = []
    for is_usual, run in groupby(_WORD.finditer(value), lambda word: word[0] in usual):
        if not is_usual:
            words = list(run)
            stretches.append((words[0].start(), words[-1].end()))
    return stretches
