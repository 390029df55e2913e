"""Groups the acts into runs of like calls, and finds what the calls of a run share and what is each one's own.

Each argument and each part of the result is compared by itself. "Invoice 17 is due" and "Invoice 18 is due" give the
template "Invoice … is due", and the own words "17" and "18".
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from statistics import median
from typing import NamedTuple

from foldline.agents.calls.arguments import decoded
from foldline.agents.calls.effects import effect_of
from foldline.agents.calls.results import error_in, lines_of
from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft, FoldedCall
from foldline.compaction.note.labels import changes_files, is_edit_by_tool, tool_or_program, value_label, without_cd
from foldline.core.text import one_line

MOST_ACTS = 2000  # the latest, which bounds the time that a fold takes
SMALLEST_BATCH = 5  # different commands of one kind with no edit between them; fewer are someone trying things out
SMALLEST_RUN = 3  # like calls; fewer are shorter when each is told by itself
LONGEST_VALUE = 400  # characters of a field that are compared
MOST_FIELDS = 12  # fields of a call's arguments that are always compared, and as many of its result
MOST_READ_FIELDS = 60  # fields that are read; beyond `MOST_FIELDS`, only those that differ between calls are kept
LONGEST_TEMPLATE = 120  # characters
SHORT_VALUE = 48  # characters; a field that differs by more is a body or a hash, and tells no call from another
# A word belongs to the template if this share of the calls have it. The same share must fit the template.
USUAL_SHARE = 0.8

# Paths and addresses are split too, since the id in `/orders/17/refund` is all that differs there. Chinese and
# Japanese have no spaces, so they are split at their punctuation.
_WORD = re.compile(r"""[^\s,"'{}/?&=、。，！？：；「」（）【】]+""")
_AMOUNT_OR_NONCE = re.compile(r"amount|price|total|quantity|cents|idempot|nonce|request_?id|timestamp", re.I)
_FEEDS_A_PROGRAM = re.compile(r"\s*cat [^|;&\n]*\|")  # as in `cat letter.txt | mail ann`, which starts like a look


@dataclass(eq=False)
class Field:
    """An argument or a part of the result, compared across a run."""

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
        return self.template != texts.ELLIPSIS


class LikeCalls(NamedTuple):
    calls: list[FoldedCall]
    arguments: list[Field]  # none for too few calls to make a run
    results: list[Field]


def groups_of_acts(draft: Draft) -> tuple[list[LikeCalls], list[LikeCalls]]:
    """The groups of like calls: those of tools and batches of commands, and those of other commands."""
    acts = []
    edits_before = {}
    edits = 0
    for call in draft.folded_calls:
        if call.may_change_something and not is_edit_by_tool(call.action):
            acts.append(call)
            edits_before[call] = edits
        edits += changes_files(call.action)

    vital = []
    routine = []
    for calls in _alike(acts[-MOST_ACTS:]):
        if not calls[0].action.command:
            vital.append(_group(draft, calls))
            continue
        if _is_a_batch(calls, edits_before):
            batch = _group(draft, calls)
            if batch.arguments[0].has_a_pattern:
                vital.append(batch)
                continue
        # Commands that follow no pattern are hard to read in one line, so only identical ones share theirs.
        identical = defaultdict[str, list[FoldedCall]](list)
        for call in calls:
            identical[call.action.command].append(call)
        routine += [_group(draft, copies) for copies in identical.values()]
    return vital, routine


def _group(draft: Draft, calls: list[FoldedCall]) -> LikeCalls:
    if len(calls) < SMALLEST_RUN:
        return LikeCalls(calls, [], [])
    arguments = _compared({call: _arguments_of(call) for call in calls})
    return LikeCalls(calls, arguments, _compared({call: _results_of(draft, call) for call in calls}))


def _alike(acts: Sequence[FoldedCall]) -> list[list[FoldedCall]]:
    """Calls are alike if they are of one tool, or start with the same words, and all failed or all worked."""
    two_words = Counter(tool_or_program(call.action, words=2) for call in acts)
    alike = defaultdict[tuple[str, bool], list[FoldedCall]](list)
    for call in acts:
        kind = tool_or_program(call.action, words=2)
        if two_words[kind] < SMALLEST_RUN:  # the second word is no verb, as in `git push`, but an argument
            kind = tool_or_program(call.action)
        alike[kind, call.action.failed].append(call)
    return list(alike.values())


def _is_a_batch(commands: Sequence[FoldedCall], edits_before: Mapping[FoldedCall, int]) -> bool:
    """Whether the commands work through a list, as a mailing does. Builds and tests have edits between them."""
    between_two_edits = defaultdict[int, set[str]](set)
    for call in commands:
        if effect_of(call.action) == "acts" or _FEEDS_A_PROGRAM.match(without_cd(call.action.command)):
            between_two_edits[edits_before[call]].add(call.action.command)
    return any(len(distinct) >= SMALLEST_BATCH for distinct in between_two_edits.values())


def _arguments_of(call: FoldedCall) -> dict[str, str]:
    if call.action.command:
        return {"": one_line(without_cd(call.action.command), LONGEST_VALUE)}
    return flattened(call.action.arguments)


def _results_of(draft: Draft, call: FoldedCall) -> dict[str, str]:
    """The fields of a JSON result, or else its first line and, if it is short, the rest.

    A command's output is too long and various to compare.
    """
    if call.action.command:
        return {}
    result = draft.output_of(call.action).strip()
    fields = decoded(result)
    is_free_text = fields == {"input": result}  # as `decoded` returns whatever is not a JSON object
    if fields and not is_free_text:
        return flattened(fields)
    first_line = {"": gist(call, result, LONGEST_TEMPLATE)}
    rest = result.partition("\n")[2]
    if rest and len(rest) <= LONGEST_TEMPLATE:  # the verdict of a receipt may stand on any of its lines
        return first_line | {texts.FIELD_FOR_FURTHER_LINES: one_line(rest)}
    return first_line


def flattened(fields: Mapping[str, object]) -> dict[str, str]:
    """An object inside the fields, such as `payee: {name, iban}`, gives fields of its own."""
    flat = {}
    for name, value in fields.items():
        if isinstance(value, str) and value.startswith("{"):  # some tools take their object as JSON in a string
            inner = decoded(value)
            value = value if inner == {"input": value} else inner
        if isinstance(value, dict):
            for inner_name, inner_value in islice(value.items(), MOST_FIELDS):
                flat[f"{name}.{inner_name}"] = value_label(inner_value, LONGEST_VALUE)
        else:
            flat[name] = value_label(value, LONGEST_VALUE)
        if len(flat) >= MOST_READ_FIELDS:
            break
    return flat


def says_nothing_of_the_subject(field_name: str) -> bool:
    """An amount or a nonce may differ in every call, but it does not say who or what the call was for."""
    return bool(_AMOUNT_OR_NONCE.search(field_name))


def gist(call: FoldedCall, result: str, length: int) -> str:
    """A failure's error, or else the first line."""
    error = error_in(result) if call.action.failed else ""
    return one_line(error or next(filter(str.strip, lines_of(result)), ""), length)


# Comparing fields


def _compared(fields: Mapping[FoldedCall, Mapping[str, str]]) -> list[Field]:
    """The commonest fields of these calls, each of which is given with its own fields by name."""
    names = Counter[str]()
    for own_fields in fields.values():
        names.update(own_fields.keys())
    commonest: list[Field] = []
    for name, _ in names.most_common(MOST_READ_FIELDS):
        values = {call: own_fields.get(name, texts.MISSING_VALUE) for call, own_fields in fields.items()}
        differs = len(set(values.values())) > 1
        if len(commonest) < MOST_FIELDS or (differs and len(commonest) < 2 * MOST_FIELDS):
            commonest.append(_field(one_line(name, SHORT_VALUE), values))
    return commonest


def _field(name: str, values: Mapping[FoldedCall, str]) -> Field:
    """Compares a field across the calls. The words that most share make the template; the rest are each call's own."""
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
        return Field(name, texts.ELLIPSIS, values, ())

    own = dict(values)
    for call in fitting:
        stretches = [values[call][start:end] for start, end in _own_stretches(values[call], usual)]
        own[call] = f" {texts.ELLIPSIS} ".join(stretches)
    # The template is made from the call whose own part is of middling length.
    template = values[sorted(fitting, key=lambda call: len(own[call]))[(len(fitting) - 1) // 2]]
    for start, end in reversed(_own_stretches(template, usual)):
        template = template[:start] + texts.ELLIPSIS + template[end:]
    return Field(name, one_line(template, LONGEST_TEMPLATE), own, values.keys() - fitting)


def _own_stretches(value: str, usual: Collection[str]) -> list[tuple[int, int]]:
    """Where each stretch of words that are not `usual` starts and ends."""
    stretches = []
    for is_usual, run in groupby(_WORD.finditer(value), lambda word: word[0] in usual):
        if not is_usual:
            words = list(run)
            stretches.append((words[0].start(), words[-1].end()))
    return stretches
