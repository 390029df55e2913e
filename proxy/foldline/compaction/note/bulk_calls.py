"""Names the items of a call that acts on a whole list at once, such as a payout to twelve people.

Cut like any long argument, the list would show its first item and its last, and the others would seem still to do.
So each item is named by the one short value that best tells it from the rest:

    batch_pay(items=[{to: Ann, memo: … }]) -> ok (12 items: Ann; Bo; Cy; …)
"""

from collections import defaultdict
from collections.abc import Sequence

from foldline.agents.calls import Action
from foldline.compaction.note import texts
from foldline.compaction.note.labels import value_label
from foldline.compaction.note.like_calls import SHORT_VALUE, SMALLEST_RUN, flattened, says_nothing_of_the_subject

MOST_NAMED = 50  # items of one call; the line counts the others, since it must fit in a note whole


def with_its_items(action: Action, text: str) -> str:
    """`text` tells of the call. The items of its longest list follow, unless the text names them all already."""
    lists = [value for value in action.arguments.values() if isinstance(value, list)]
    items = max(lists, key=len, default=[])
    if action.command or len(items) < SMALLEST_RUN:
        return text
    names = _names(items[:MOST_NAMED])
    if len(items) == len(names) and all(name in text for name in names):
        return text
    if len(items) > len(names):
        names.append(texts.AND_MORE.format(count=len(items) - len(names)))
    return f"{text} ({texts.COUNT_AND_ITEMS.format(count=len(items), names='; '.join(names))})".lstrip()


def _names(items: Sequence[object]) -> list[str]:
    values_by_field = defaultdict[str, list[str]](list)
    for item in items:
        fields = flattened(item if isinstance(item, dict) else {"": item})
        for name, value in fields.items():
            values_by_field[name].append(value)

    def rank(name: str) -> tuple[bool, bool, int]:
        values = values_by_field[name]
        tells_apart = len(set(values)) > 1 and not says_nothing_of_the_subject(name)
        is_short = max(map(len, values)) <= SHORT_VALUE
        return tells_apart, is_short, len(set(values))

    if not values_by_field:
        return []
    return [value_label(value, SHORT_VALUE) for value in values_by_field[max(values_by_field, key=rank)]]
