"""Hosted models' published limits. The first look-up takes about a second, so it is made off the event loop."""

from foldline.core.budget import Limits
from foldline.core.providers import model_traits
from foldline.upstream import model_list


def published_limits(url: str, model: str) -> Limits:
    """Those in genai-prices, else those that are usual in the model's family."""
    usual = None if model_list.has_local_tag(model) else model_traits(model).window
    window = next((entry.context_window for entry in model_list.entries(url, model) if entry.context_window), usual)
    return with_input_limit(model, window) if window else Limits()


def with_input_limit(model: str, window: int) -> Limits:
    kept = model_traits(model).kept_for_output
    return Limits(window, window - kept if 0 < kept < window / 3 else None)
