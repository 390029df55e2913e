"""The ledger's list of calls, each with what came of it.

A call that changed something or failed goes before one that only looked, a short result before a long one, and an
unusual call before a routine one. Where there is room to spare, what was cut grows longer.
"""

import re
from collections.abc import Iterator
from math import sqrt
from typing import NamedTuple

from foldline.agents.calls import Action
from foldline.agents.calls.effects import Effect, effect_of
from foldline.agents.calls.file_access import name_of
from foldline.agents.calls.results import error_in, lines_of
from foldline.compaction.note import texts, worth
from foldline.compaction.note.draft import LONGEST_READ, Draft, freshness
from foldline.compaction.note.labels import call_label, change_label, digest
from foldline.compaction.note.quotes import MOST_MISSES, Quote, Selection
from foldline.compaction.recall.lookups.calls import lookups_in

REACH = 400  # the latest calls, all of which are weighed; of older ones, only those with a short result
LENGTHS = (200, 600, 2000)  # characters to which a result or an edit is cut
SHORT_RESULT = 400  # characters, with the agent's wrapping; it stays whole
WEIGHTS: dict[Effect, float] = {"acts": 1, "fetches": 0.8, "looks": 0.4}


class _Entry(NamedTuple):
    worth: float  # for each token
    action: Action
    length: int
    later: str  # what became of it, if it failed


def lines(draft: Draft, tokens: int) -> list[str]:
    chosen, misses = dict[int, tuple[str, int]](), 0
    for entry in draft.once(_entries):
        line, (_, paid) = _line(draft, entry), chosen.get(entry.action.result, ("", 0))
        if (cost := draft.cost(line)) - paid <= tokens:
            chosen[entry.action.result], tokens = (line, cost), tokens - cost + paid
        elif (misses := misses + 1) > MOST_MISSES:
            break
    return [chosen[result][0] for result in sorted(chosen)]


def _entries(draft: Draft) -> list[_Entry]:
    """Each call at each length that shows more of it, best first."""
    calls = [(action, later) for action, later in _newest_first(draft) if effect_of(action) in WEIGHTS]
    gists = [worth.stems(f"{call_label(action)} {_substance(draft, action)[: LENGTHS[0]]}") for action, _ in calls]
    rarity, entries = worth.Rarity(gists), []
    for age, ((action, later), words) in enumerate(zip(calls, gists, strict=True)):
        substance, effect = _substance(draft, action), effect_of(action)
        value = WEIGHTS[effect] * freshness(age) ** 0.15 * sqrt(rarity.of(words) / (len(words) + 10))
        lengths: tuple[int, ...] = LENGTHS
        if _is_report(action):
            value, lengths = value * 2.5, LENGTHS[1:]
        elif action.failed or _edits(action) or _is_fact(substance):
            value *= 1.5
        for shorter, length in zip((-1, *lengths), lengths, strict=False):
            if max(len(substance), len(action.command)) > shorter:
                entries.append(_Entry(value / length**0.4, action, length, later))
    return sorted(entries, key=lambda entry: -entry.worth)


def _newest_first(draft: Draft) -> Iterator[tuple[Action, str]]:
    """Each with what became of it. A repeated call counts once, and what a file held is for the excerpts to show."""
    worked: dict[str, int] = {}  # where each call, and each kind of call, next succeeded
    seen, edited = set[tuple[str, str]](), False
    lookups = {lookup.result for lookup in lookups_in(draft.source.conversation, 0)}
    for age, action in enumerate(reversed(draft.actions[-4 * REACH :])):
        result = draft.messages[action.result].text
        if (age > REACH and len(result) > SHORT_RESULT) or action.result in lookups:
            continue
        call, changes = call_label(action, LENGTHS[1]), any(access.how != "read" for access in action.accesses)
        fetches = effect_of(action) == "fetches"  # what it fetches does not hang on the files
        kind = action.tool if fetches else " ".join(call.rpartition("&& ")[2].removeprefix("$ ").split()[:3])
        news = (call, result) not in seen and (changes or action.failed or not action.accesses)
        if news and draft.absent(action.index) and draft.speakers.wrote(action.result, "result"):
            again = worked.get(call, worked.get(kind))
            since = texts.EDITED_SINCE if edited and not fetches else ""
            later = texts.RETRIED if call in worked else texts.SIMILAR_WORKED if again else since
            yield action, later.format(number=draft.number(again or 0))
        seen.add((call, result))
        if not action.failed:
            worked[call] = worked[kind] = action.result
            edited |= changes


def _edits(action: Action) -> bool:
    return not action.command and any(access.how != "read" for access in action.accesses)


def _is_report(action: Action) -> bool:
    """Whether a model wrote the result, as a sub-agent does. It is prose, and costly to get again."""
    return "prompt" in action.arguments and not (action.failed or action.command or action.accesses)


def _is_fact(result: str) -> bool:
    return len(result) <= SHORT_RESULT and any(map(str.strip, lines_of(result)))


def _substance(draft: Draft, action: Action) -> str:
    """What an edit wrote, or what another call gave back."""
    if _edits(action):
        return "\n".join(access.new or access.old for access in action.accesses)
    return draft.speakers.text(action.result, "result")


def _line(draft: Draft, entry: _Entry) -> str:
    _, action, length, later = entry
    if _edits(action):
        changes = action.accesses[: length // 50]
        told = (
            f"{c.how} {name_of(c.path)} {change_label(c, length // len(changes))}".replace(" \n", "\n") for c in changes
        )
        more = f" {texts.SKIPPED}" * (len(changes) < len(action.accesses))
        return f"#{draft.number(action.index)} " + "\n ".join(told).rstrip() + more
    if _is_report(action):
        label, outcome = call_label(action, LENGTHS[0]), _findings(draft, action, length)
    else:
        label, outcome = call_label(action, min(length, LENGTHS[1])), ""
    return f"#{draft.number(action.result)} {label} -> {outcome or _outcome(draft, action, length, later)}"


def _findings(draft: Draft, action: Action, length: int) -> str:
    """A report is cut as an answer is, to what it lists and concludes."""
    quote = Quote(action.result, "", _substance(draft, action).strip(), LONGEST_READ // 2)
    chosen = Selection(draft.source.conversation.count, tokens := length // 4)
    chosen.add(worth.of_written({quote: 1}), tokens)
    return "\n ".join(filter(str.strip, "".join(chosen.lines([quote])).split("\n")))


def _outcome(draft: Draft, action: Action, length: int, later: str) -> str:
    result = _substance(draft, action)
    output, error = lines_of(result, LONGEST_READ), error_in(result) if action.failed else ""
    # The lines that the assistant went on to speak of are the ones that mattered.
    reaction = next((m.text for m in draft.messages[action.result :][:20] if m.role == "assistant"), "")
    words = {word for word in re.findall(r"[\w-]{5,}", reaction[:2000]) if 0 < result.count(word, 0, LONGEST_READ) < 5}
    outcome = digest(
        output,
        SHORT_RESULT if len(result) <= SHORT_RESULT else length,
        lambda line: 9 * bool(error and error in line) + sum(word in line for word in words) / 2,
    )
    if draft.messages[action.result].attachments:
        outcome = f"{texts.ATTACHED} {outcome}".strip()
    if action.failed and effect_of(action) == "looks" and not error:
        outcome = texts.NO_MATCH
    elif action.failed:
        outcome = f"{texts.FAILED} {later}".strip() + f": {outcome}" * bool(outcome)
    return outcome or texts.SUCCEEDED
