"""Hosted models' published limits. Its first use takes about a second, so it is called off the event loop."""

import re

from foldline.core.budget import Limits

# From gpt-5 on, OpenAI keeps this much of the published window for the answer, however short that is to be.
_SPLIT_WINDOW = re.compile(r"gpt-(?:[5-9]|\d\d)(?!\w)")
_KEPT_FOR_OUTPUT = 128_000


def published_limits(url: str, model: str) -> Limits:
    """Looks under the provider at `url`, then under the model's maker, with and without a prefix like `openai/`."""
    from genai_prices.data_snapshot import get_snapshot

    known = get_snapshot().providers
    # The library's own look-up caches every name that it is given, without bound.
    hosts = [provider for provider in known if re.match(provider.api_pattern, url)]
    for name in (model.lower(), model.lower().rpartition("/")[2]):
        makers = [provider for provider in known if provider.model_match and provider.model_match.is_match(name)]
        for provider in hosts + makers:
            if (entry := provider.find_model(name, all_providers=known)) and (window := entry.context_window):
                return with_input_limit(name, window)
    return Limits()


def with_input_limit(model: str, window: int) -> Limits:
    split = _SPLIT_WINDOW.search(model) and window > 3 * _KEPT_FOR_OUTPUT
    return Limits(window, window - _KEPT_FOR_OUTPUT if split else None)
