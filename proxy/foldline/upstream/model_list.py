"""Finds a model in the list that genai-prices ships. Nothing is fetched, and the first use takes about a second."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_BEDROCK_ID = re.compile(r"(?:^|/)(?:[a-z-]+\.)?[a-z]+\.[a-z][\w.:-]+$")  # such as us.anthropic.claude-opus-5-5
_LOCAL_TAG = re.compile(r"[\w.-]+:[\w.-]+")  # such as deepseek-r1:8b


def entries(url: str, model: str) -> Iterator["ModelInfo"]:
    """The entries that may describe a model which is served at `url`, the likeliest first."""
    # The library's own look-up caches every name that it is given, without bound.
    from genai_prices.data import providers

    for provider, name in _sellers(providers, url, model.lower()):
        if entry := provider.find_model(name, all_providers=providers):
            yield entry


def has_local_tag(model: str) -> bool:
    """Whether the name is one of a model that its user runs, which no provider bills or sets a window for."""
    return bool(_LOCAL_TAG.fullmatch(model)) and not _BEDROCK_ID.search(model.lower())


def _sellers(providers: list["Provider"], url: str, name: str) -> Iterator[tuple["Provider", str]]:
    """The host, then whoever the name's form points to, then the maker; each with the name that it would use."""
    from genai_prices.data_snapshot import find_provider_by_id

    (prefix, _, rest), last = name.partition("/"), name.rpartition("/")[2]
    for host in (provider for provider in providers if re.match(provider.api_pattern, url)):
        yield from ((host, name), (host, last))
    for seller, known_as, applies in (
        (prefix, rest, bool(rest)),  # LiteLLM's form, such as bedrock/NAME
        ("openrouter", name, bool(rest)),
        ("aws", last, bool(_BEDROCK_ID.search(name))),
    ):
        if applies and (provider := find_provider_by_id(providers, seller)):
            yield provider, known_as
    if not has_local_tag(last):
        yield from ((maker, last) for maker in providers if maker.model_match and maker.model_match.is_match(last))
