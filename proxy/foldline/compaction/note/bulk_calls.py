"""Names the items of a call that acts on a whole list at once, such as a payout to twelve people.

Cut like any long argument, the list would show its first item and its last, and the others would seem still to do.
So the ledger names each item by the one short value that best tells it from the rest:

    batch_pay(items=[{to: Ann, memo: … }]) -> ok (12 items: Ann; Bo; Cy; …)
"""

from collections import defaultdict
from collections.abc import Sequence

from foldline.agents.calls import Action
from foldline.compaction.note import texts
from foldline.compaction.note.call_fields import (
    LONGEST_SHORT_VALUE,
    NO_FIELD_NAME,
    flattened_to_strings,
    is_amount_or_nonce,
)
from foldline.compaction.note.labels import value_label

FEWEST_ITEMS = 3  # a shorter list has only a first and a last item, and a cut keeps both ends
MOST_ITEMS_NAMED = 50  # of one call; the others are only counted, since the call's line must fit in a note whole


def list_items_label(action: Action) -> str:
    """Such as "(3 items: Ann; Bo; Cy)". Empty for a call to which `with_list_items` adds nothing."""
    return with_list_items(action, line="")


def with_list_items(action: Action, line: str) -> str:
    """The `line` that tells of a call, followed by the items of the call's longest list.

    The line stays as it is if the call runs a shell command, if it has no list of `FEWEST_ITEMS`, or if the line names
    all the items already.
    """
    lists = [value for value in action.arguments.values() if isinstance(value, list)]
    items = max(lists, key=len, default=[])
    if action.command or len(items) < FEWEST_ITEMS:
        return line

    names = _item_names(items[:MOST_ITEMS_NAMED])
    unnamed_items = len(items) - len(names)
    if unnamed_items == 0 and all(name in line for name in names):
        return line
    if unnamed_items > 0:
        names.append(texts.AND_MORE.format(count=unnamed_items))
    listing = texts.COUNT_AND_ITEMS.format(count=len(items), names="; ".join(names))
    return f"{line} ({listing})".lstrip()


def _item_names(items: Sequence[object]) -> list[str]:
    """The items' values for the field that best tells them apart. An item that lacks that field gets no name."""
    values_by_field = defaultdict[str, list[str]](list)
    for item in items:
        # A plain item, as in `["Ann", "Bo"]`, counts as an object with one field, whose name is empty.
        fields = item if isinstance(item, dict) else {NO_FIELD_NAME: item}
        for name, value in flattened_to_strings(fields).items():  # `payee: {name: Ann}` gives `payee.name`
            values_by_field[name].append(value)
    if not values_by_field:
        return []

    def suitability(field_name: str) -> tuple[bool, bool, int]:
        values = values_by_field[field_name]
        distinct_values = len(set(values))
        # A field such as `price` or `idempotency_key` differs too, but does not say who or what an item is.
        tells_items_apart = distinct_values > 1 and not is_amount_or_nonce(field_name)
        is_short = max(map(len, values)) <= LONGEST_SHORT_VALUE
        return tells_items_apart, is_short, distinct_values

    best_field = max(values_by_field, key=suitability)
    return [value_label(value, LONGEST_SHORT_VALUE) for value in values_by_field[best_field]]
