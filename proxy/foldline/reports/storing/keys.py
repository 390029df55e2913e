"""The keys of the reports' tables in the store. They are part of the stored format, and must not change.

All share one `{group}`, so that a batch of changes is atomic in a Redis Cluster too.
"""

from functools import lru_cache
from typing import Literal, get_args

from foldline.config.settings import Settings
from foldline.core.conversation import fingerprint

GROUP = "{reports}:1"
DAY = 86_400  # seconds
PERIODS = 28  # a table that covers a period of time expires in at least this many steps over the retention

# What is kept of a conversation. `keys` names its records in the store, so that erasing can find them.
# `joined` holds the ids of the trimmed histories that are reported as part of it, each of which has `keys` of its own.
Part = Literal["sums", "latest", "turns", "events", "tools", "keys", "joined"]
PARTS: tuple[Part, ...] = get_args(Part)

ERASURES = f"{GROUP}:erasures"  # when each conversation, end user or tenant was last erased

_hashed = lru_cache(1024)(fingerprint)


def conversation_key(conversation: str, part: Part) -> str:
    return f"{GROUP}:{part}:{conversation}"


def listing_key(tenant: str | None, user: str | None = None) -> str:
    """The ids of the latest conversations, by the time of their last activity. A tenant of None is any.

    Only earlier releases wrote a list for an end user.
    """
    return f"{GROUP}:list:{_whose(tenant, user)}"


def listing_lifetime(settings: Settings, tenant: str | None) -> float:
    """That of the conversations in the list which are kept longest."""
    tenants = [tenant] if tenant else ["", *settings.tenants]
    return max(settings.retention_of(name) for name in tenants)


def owned_key(tenant: str | None, user: str | None) -> str:
    """The ids of all the conversations of a tenant or an end user, however many, by the time at which each expires."""
    return f"{GROUP}:owned:{_whose(tenant, user)}"


def owners(tenant: str, user: str | None) -> list[tuple[str | None, str | None]]:
    """Each pair of a tenant and an end user by which a conversation can be erased. None is any."""
    if not user:
        return [(tenant, None)]
    return [(tenant, None), (None, user), (tenant, user)]


def _whose(tenant: str | None, user: str | None) -> str:
    name = "" if tenant is None else _hashed(tenant)
    return f"{name}:{_hashed(user)}" if user else name


def totals_key(start: int) -> str:
    """Sums whose names are `[tenant, model, sum]`, for the day or the period that begins at `start`."""
    return f"{GROUP}:totals:{start}"


def requests_key(period: int) -> str:
    """Rows of `[conversation, turn]`, each with the `search_number` of its request id."""
    return f"{GROUP}:requests:{period}"


def exchanges_key(day: int) -> str:
    """The rows by which `trimming` finds the conversation that a shortened history continues."""
    return f"{GROUP}:exchanges:{day}"


def tenant_tools_key(tenant: str, day: int) -> str:
    """The same sums as a conversation's `tools`, for all of a tenant's conversations."""
    return f"{GROUP}:tenant-tools:{_hashed(tenant)}:{day}"


def toolset_key(name: str) -> str:
    """Rows of `[tool, form]`, each with the tokens that its definition took."""
    return f"{GROUP}:toolset:{name}"


def search_number(*texts: str) -> int:
    """A table can be searched only by number. This one has 44 bits, so that a float holds it exactly."""
    return int(fingerprint(*texts)[:11], 16)


def day_of(time: float) -> int:
    """The midnight, in UTC, at which the day that holds `time` began."""
    return int(time - time % DAY)


def days_between(first: float, last: float) -> range:
    return range(day_of(first), day_of(last) + 1, DAY)


def period_of(time: float, retention: float) -> int:
    """When the period that holds `time` began."""
    return int(time - time % _period_length(retention))


def periods(now: float, retention: float) -> list[int]:
    """The starts of the periods that began within the retention, oldest first."""
    first_release_length = max(int(retention / PERIODS), 1)
    starts: set[int] = set()
    for length in (_period_length(retention), first_release_length):
        oldest = int((now - retention) // length + 1) * length
        starts.update(range(oldest, int(now) + 1, length))
    return sorted(starts)


@lru_cache
def _period_length(retention: float) -> int:
    """The longest that divides a day, and fits into the retention `PERIODS` times."""
    length = min(max(int(retention / PERIODS), 1), DAY)
    while DAY % length:
        length -= 1
    return length
