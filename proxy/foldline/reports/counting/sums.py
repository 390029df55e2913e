"""Sums by name, which is the form in which events are added up and stored.

A name is stored, so it never changes. A sum that is absent is zero. A name that starts with `last:` holds the time at
which something last happened, so of two such numbers the greater is kept.
"""

from collections.abc import Iterable, Mapping

Sums = dict[str, float]

PAID = ("input", "cache_read", "cache_write", "output", "side_calls")
_PAID_NAMES = [f"paid_{kind}" for kind in PAID]


def is_time(name: str) -> bool:
    return name.startswith("last:")


def paid_in(sums: Mapping[str, float]) -> float:
    return sum(sums.get(name, 0) for name in _PAID_NAMES)


def add_to(sums: Sums, more: Mapping[str, float]) -> None:
    for name, amount in more.items():
        if name not in sums:
            sums[name] = amount
        elif is_time(name):
            sums[name] = max(sums[name], amount)
        else:
            sums[name] += amount


def add_up(many: Iterable[Mapping[str, float]]) -> Sums:
    sums: Sums = {}
    for more in many:
        add_to(sums, more)
    return sums
