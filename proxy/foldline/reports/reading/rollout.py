"""Compares the conversations that a rollout compacts with those that it leaves in shadow mode, like with like.

A conversation counts only if all its requests were in one group of a rollout. That leaves out a phase of pure shadow
mode, and whatever was under way when a rollout began or grew. Each tenant and model is compared with itself: its
conversations are weighted so that it has the same share of both groups, and it is left out if one group lacks it.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from foldline.reports.explanations import counted
from foldline.reports.reading.listing import Summed
from foldline.reports.views import Comparison, Group
from foldline.store.protocol import Table

GROUPS = ("live", "shadow")
FEWEST = 10  # priced conversations in each group; with fewer, even the margin of error is a guess
STANDARD_ERRORS = 2.1  # in a 95% confidence interval; Student's t for two groups of `FEWEST`


class _Member(NamedTuple):
    """A conversation in one of the groups."""

    group: str
    sums: Table
    weight: float

    def amount(self, name: str) -> float:
        return self.weight * self.sums.get(f"{self.group}:{name}", 0)


def compare_groups(conversations: Sequence[Summed]) -> Comparison:
    in_rollout = 0
    by_account: defaultdict[tuple[str, str], dict[str, list[Table]]] = defaultdict(lambda: {"live": [], "shadow": []})
    for conversation, sums in conversations:
        in_rollout += any(f"{group}:in_rollout" in sums for group in GROUPS)
        for group in GROUPS:
            if sums.get(f"{group}:in_rollout") == sums.get("requests", 0):
                by_account[conversation.latest.tenant, conversation.latest.model][group].append(sums)

    members: dict[str, list[_Member]] = {"live": [], "shadow": []}
    for groups in by_account.values():
        if not (groups["live"] and groups["shadow"]):
            continue
        for group, its_sums in groups.items():
            weight = (len(groups["live"]) + len(groups["shadow"])) / len(its_sums)
            members[group] += [_Member(group, sums, weight) for sums in its_sums]

    live, shadow = members["live"], members["shadow"]
    change, margin = _change_in_cost(live, shadow)
    return Comparison(
        live=_figures(live),
        shadow=_figures(shadow),
        left_out=in_rollout - len(live) - len(shadow),
        cost_change=change,
        cost_margin=margin,
        verdict=_verdict(live, shadow, change, margin),
    )


def _total(members: Sequence[_Member], name: str) -> float:
    return sum(member.amount(name) for member in members)


def _ratio(members: Sequence[_Member], name: str, per: str) -> float | None:
    divisor = _total(members, per)
    return _total(members, name) / divisor if divisor else None


def _mean(members: Sequence[_Member], name: str) -> float | None:
    return _total(members, name) / sum(member.weight for member in members) if members else None


def _priced(members: Sequence[_Member]) -> list[_Member]:
    return [member for member in members if member.amount("priced")]


def _figures(members: Sequence[_Member]) -> Group:
    return Group(
        conversations=len(members),
        requests=round(sum(member.sums["requests"] for member in members)),
        cost_per_turn=_ratio(members, "paid", per="priced"),
        cost_per_conversation=_mean(_priced(members), "paid"),
        turns_per_conversation=_mean(members, "requests"),
        rework_per_turn=_ratio(members, "rework", per="requests"),
        error_rate=_ratio(members, "failed", per="requests"),
        seconds_per_turn=_ratio(members, "seconds", per="served"),
    )


def _change_in_cost(live: Sequence[_Member], shadow: Sequence[_Member]) -> tuple[float | None, float | None]:
    """The relative change in the cost of a turn, and its margin of error."""
    live, shadow = _priced(live), _priced(shadow)
    live_cost = _ratio(live, "paid", per="priced")
    shadow_cost = _ratio(shadow, "paid", per="priced")
    if min(len(live), len(shadow)) < FEWEST or not live_cost or not shadow_cost:
        return None, None
    ratio = live_cost / shadow_cost
    relative_error = math.hypot(_relative_error(live, live_cost), _relative_error(shadow, shadow_cost))
    return ratio - 1, STANDARD_ERRORS * ratio * relative_error


def _relative_error(members: Sequence[_Member], cost_per_turn: float) -> float:
    """The standard error of a ratio of sums, as a share of it. Conversations are independent; their turns are not."""
    squares = 0.0
    for member in members:
        squares += (member.amount("paid") - cost_per_turn * member.amount("priced")) ** 2
    return math.sqrt(squares * len(members) / (len(members) - 1)) / _total(members, "paid")


def _verdict(live: Sequence[_Member], shadow: Sequence[_Member], change: float | None, margin: float | None) -> str:
    if min(len(live), len(shadow)) < FEWEST:
        return (
            f"Too few to tell: {counted(len(live), 'compacted conversation')} and {len(shadow):,} shadowed can be "
            f"compared, and each group needs {FEWEST}."
        )
    if change is None or margin is None:
        return "Costs cannot be compared, since too few conversations have a known price."
    finding = f"{abs(change):.0%} {'more' if change > 0 else 'less'}, give or take {margin:.0%}"
    if abs(change) <= margin:
        return f"Too few to tell: a compacted turn cost {finding}."
    return f"A compacted turn cost {finding}."
