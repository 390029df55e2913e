"""Finds a model in the list that genai-prices ships. Nothing is fetched, and the first use takes about a second.

Only names that the library exports are used, so that a user can upgrade it for newer prices.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_BEDROCK_ID = re.compile(r"(?:^|/)(?:[a-z-]+\.)?[a-z]+\.[a-z][\w.:-]+$")  # such as us.anthropic.claude-opus-5-5
_LOCAL_TAG = re.compile(r"[\w.-]+:[\w.-]+")  # such as deepseek-r1:8b


class _ListedName(NamedTuple):
    """Where a model may be listed. With neither a provider nor a URL, it is under the model's maker."""

    name: str
    provider: str | None = None
    url: str | None = None


def entries(url: str, model: str, at: datetime | None = None) -> Iterator["PriceCalculation"]:
    """The entries that may describe a model which is served at `url`, the likeliest first, with its prices `at`."""
    from genai_prices import Usage
    from genai_prices.data import providers
    from genai_prices.data_snapshot import DataSnapshot

    # The library's own snapshot remembers every name that it is asked for, and callers choose these names.
    snapshot = DataSnapshot(providers, from_auto_update=False)
    for listing in _listings(url, model.lower()):
        try:
            yield snapshot.calc(Usage(), listing.name, listing.provider, listing.url, at)
        except LookupError:
            continue


def has_local_tag(model: str) -> bool:
    """Whether the name is one of a model that its user runs, which no provider bills or sets a window for."""
    return bool(_LOCAL_TAG.fullmatch(model)) and not _BEDROCK_ID.search(model.lower())


def _listings(url: str, model: str) -> list[_ListedName]:
    """Under the host, then under whoever the name's form points to, then under the maker."""
    prefix, _, after_prefix = model.partition("/")
    bare_name = model.rpartition("/")[2]
    listings = []
    if url:
        listings += [_ListedName(model, url=url), _ListedName(bare_name, url=url)]
    if after_prefix:
        listings.append(_ListedName(after_prefix, provider=prefix))  # LiteLLM's form, such as bedrock/NAME
        listings.append(_ListedName(model, provider="openrouter"))
    if _BEDROCK_ID.search(model):
        listings.append(_ListedName(bare_name, provider="aws"))
    if not has_local_tag(bare_name):
        listings.append(_ListedName(bare_name))
    return listings
