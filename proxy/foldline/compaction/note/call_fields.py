"""Compares like calls field by field, to find what they all share and what is each call's own.

A *field* is one argument of a call, or one part of its result. Given three calls to `send_mail`:

    subject="Invoice 17 is due"    subject="Invoice 18 is due"    subject="Invoice 19 is due"

the field `subject` has the *template* "Invoice … is due", and the calls' *own words* are "17", "18" and "19".
`like_calls.py` decides which calls are compared. `act_lines.py` writes them into the ledger: the template once, and the
own words for each call.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from statistics import median

from foldline.agents.calls.arguments import Arguments, decode_arguments, target_of_script
from foldline.agents.calls.output import output_lines
from foldline.agents.calls.results import error_in
from foldline.compaction.note import texts
from foldline.compaction.note.draft import Draft, FoldedCall
from foldline.compaction.note.labels import error_or_first_line, value_label, without_cd
from foldline.core.text import clip_to_one_line, one_line

# Limits that bound the time of a fold and the length of a line. Each holds for arguments and results separately.
LONGEST_VALUE = 400  # characters of a field that are compared
MOST_FIELDS_READ = 60  # of one call
MOST_INNER_FIELDS = 12  # that are read of one object inside a field
MOST_FIELDS_KEPT = 24  # of all the calls together; the commonest fields come first
FIELDS_ALWAYS_KEPT = 12  # after this many, a field is kept only if any two calls differ in it
LONGEST_RESULT_LINE = 120  # characters of a plain result's first line; its further lines may have as many again

LONGEST_SHORT_VALUE = 48  # characters; a longer value is a body or a hash, by which nobody recognises a call
# A word belongs to the template if this share of the calls have it, provided that as many calls have all such words.
TEMPLATE_SHARE = 0.8
# The key for a value that has no name: a whole command, the first line of a result, or a plain item of a list.
NO_FIELD_NAME = ""

# A word ends at white space and at the punctuation of JSON and of addresses, so that the "17" in "/orders/17/refund" is
# one. Chinese and Japanese have no spaces, so there a word ends at their punctuation.
_WORD = re.compile(r"""[^\s,"'{}/?&=、。，！？：；「」（）【】]+""")
# Matches a field's name, such as "unit_price" or "idempotency_key".
_AMOUNT_OR_NONCE = re.compile(r"amount|price|total|quantity|cents|idempot|nonce|request_?id|timestamp", re.I)


@dataclass(eq=False)
class Field:
    """An argument or a part of the result, compared across like calls."""

    name: str
    template: str  # the words that most calls have, with "…" for the others; only "…" if they share no word
    own_words: Mapping[FoldedCall, str]  # what each call has in place of "…", which may be nothing
    exceptions: Collection[FoldedCall]  # the calls that lack a word of the template; their whole value is their own

    @cached_property
    def distinct_values(self) -> int:
        return len(set(self.own_words.values()))

    @cached_property
    def varies(self) -> bool:
        """Whether at least half of the calls have words of their own here."""
        calls_with_own_words = sum(1 for words in self.own_words.values() if words)
        return calls_with_own_words >= len(self.own_words) / 2

    @cached_property
    def has_short_values(self) -> bool:
        """Whether a typical call's own words are short enough to be listed for every call."""
        return median(map(len, self.own_words.values())) <= LONGEST_SHORT_VALUE

    @property
    def template_has_words(self) -> bool:
        return bool(words_in_value(self.template) - {texts.ELLIPSIS, texts.MISSING_VALUE})


def compared_arguments(draft: Draft, calls: Sequence[FoldedCall]) -> list[Field]:
    """The fields of these calls' arguments. The first field of shell commands is the command."""
    return _compared_fields({call: draft.cached(argument_values, call) for call in calls})


def compared_results(draft: Draft, calls: Sequence[FoldedCall]) -> list[Field]:
    """The fields of these calls' results."""
    return _compared_fields({call: _result_values(draft, call) for call in calls})


def is_amount_or_nonce(field_name: str) -> bool:
    """Such a field may differ in every call, but it does not say who or what the call was for."""
    return bool(_AMOUNT_OR_NONCE.search(field_name))


# The values of one call, by the name of their field


def argument_values(draft: Draft, call: FoldedCall) -> dict[str, str]:
    """Each step of grouping the acts needs these, so they are got through `draft.cached`, which passes the `draft`."""
    if call.action.command:
        command = clip_to_one_line(without_cd(call.action.command), LONGEST_VALUE)
        return {NO_FIELD_NAME: command} | target_of_script(call.action.tool, call.action.arguments)
    return flattened_to_strings(call.action.arguments)


def words_in_arguments(draft: Draft, call: FoldedCall) -> set[str]:
    return words_in_value(" ".join(draft.cached(argument_values, call).values()))


def words_in_value(value: str) -> set[str]:
    return set(_WORD.findall(value))


def output_unless_a_log(draft: Draft, call: FoldedCall) -> str:
    """What the call gave back. Of a command that printed a long log, only the error if it failed, and else nothing."""
    result = draft.output_without_appended_text(call.action).strip()
    if _json_object(result) and not call.action.command:
        return result
    output = "\n".join(output_lines(result)).strip()  # without the client's own lines, such as "Exit code: 0"
    is_a_log = bool(call.action.command) and len(output) > LONGEST_VALUE and not _json_object(output)
    if not is_a_log:
        return output
    return error_in(result) if call.action.failed else ""


def _result_values(draft: Draft, call: FoldedCall) -> dict[str, str]:
    """A JSON result has its own fields. Plain text has one for its first line, and one for the rest if it is short."""
    result = draft.cached(output_unless_a_log, call)
    json_fields = _json_object(result)
    if json_fields:
        return flattened_to_strings(json_fields)

    values = {NO_FIELD_NAME: error_or_first_line(call.action, result, LONGEST_RESULT_LINE)}
    _, _, further_lines = result.partition("\n")
    if further_lines and len(further_lines) <= LONGEST_RESULT_LINE:  # a receipt may say "declined" on any line
        values[texts.FIELD_FOR_FURTHER_LINES] = one_line(further_lines)
    return values


def flattened_to_strings(fields: Mapping[str, object]) -> dict[str, str]:
    """Each value as one line of text. An object such as `payee: {name, iban}` gives `payee.name` and `payee.iban`."""
    values = {}
    for name, value in fields.items():
        inner_fields = _inner_fields(value)
        if inner_fields is None:
            values[name] = value_label(value, LONGEST_VALUE)
        else:
            for inner_name, inner_value in islice(inner_fields.items(), MOST_INNER_FIELDS):
                values[f"{name}.{inner_name}"] = value_label(inner_value, LONGEST_VALUE)
        if len(values) >= MOST_FIELDS_READ:
            break
    return values


def _inner_fields(value: object) -> Arguments | None:
    """The fields of a value that is an object, and None for any other value."""
    if isinstance(value, str) and value.startswith("{"):  # some tools take an object as JSON inside a string
        return _json_object(value)
    return value if isinstance(value, dict) else None


def _json_object(text: str) -> Arguments | None:
    """The object that the text holds. None for other text, which `decode_arguments` returns under the key "input"."""
    fields = decode_arguments(text)
    return None if fields == {"input": text} else fields


# Comparing the calls


def _compared_fields(values_by_call: Mapping[FoldedCall, Mapping[str, str]]) -> list[Field]:
    """The fields of these calls, starting with those that the most calls have."""
    calls_with_field = Counter[str]()
    for values in values_by_call.values():
        calls_with_field.update(values.keys())

    fields: list[Field] = []
    for name, _ in calls_with_field.most_common(MOST_FIELDS_READ):
        value_of = {call: values.get(name, texts.MISSING_VALUE) for call, values in values_by_call.items()}
        differs = len(set(value_of.values())) > 1
        if len(fields) < FIELDS_ALWAYS_KEPT or (differs and len(fields) < MOST_FIELDS_KEPT):
            fields.append(_compared_field(clip_to_one_line(name, LONGEST_SHORT_VALUE), value_of))
    return fields


def _compared_field(name: str, value_of: Mapping[FoldedCall, str]) -> Field:
    """Divides each call's value for one field into the template and the call's own words."""
    words_of = {call: words_in_value(value) for call, value in value_of.items()}
    template_words = _template_words(words_of.values())
    if not template_words:
        return Field(name, template=texts.ELLIPSIS, own_words=value_of, exceptions=())

    own_words = {}
    regular_calls = []
    exceptions = set()
    for call, value in value_of.items():
        if template_words <= words_of[call]:
            regular_calls.append(call)
            phrases = [value[start:end] for start, end in _own_spans(value, template_words)]
            own_words[call] = f" {texts.ELLIPSIS} ".join(phrases)
        else:
            exceptions.add(call)
            own_words[call] = value

    # The template takes its order of words and its punctuation from the call whose own words are of median length.
    regular_calls.sort(key=lambda call: len(own_words[call]))
    typical_call = regular_calls[(len(regular_calls) - 1) // 2]
    template = value_of[typical_call]
    for start, end in reversed(_own_spans(template, template_words)):  # from the end, so that the offsets stay true
        template = template[:start] + texts.ELLIPSIS + template[end:]
    return Field(name, one_line(template), own_words, exceptions)


def _template_words(words_of_each_call: Collection[set[str]]) -> set[str]:
    """The words that most of the calls have in common."""
    calls_with_word = Counter[str]()
    for words in words_of_each_call:
        calls_with_word.update(words)
    all_calls = len(words_of_each_call)
    enough_calls = all_calls * TEMPLATE_SHARE

    common_words = {word for word, calls in calls_with_word.items() if calls >= enough_calls}
    calls_with_all_of_them = sum(common_words <= words for words in words_of_each_call)
    if calls_with_all_of_them >= enough_calls:
        return common_words
    # Some of the words are common only by chance, as "the" is in prose. So only those that every call has will do.
    return {word for word in common_words if calls_with_word[word] == all_calls}


def _own_spans(value: str, template_words: Collection[str]) -> list[tuple[int, int]]:
    """The offsets at which each phrase starts and ends that has no word of the template."""
    spans = []
    for is_in_template, neighbours in groupby(_WORD.finditer(value), lambda word: word.group() in template_words):
        if not is_in_template:
            words = list(neighbours)
            spans.append((words[0].start(), words[-1].end()))
    return spans
