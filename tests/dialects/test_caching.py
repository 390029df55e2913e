import json

import pytest

from foldline.config.settings import RequestLimits
from foldline.dialects import caching, chat
from foldline.dialects.anthropic import messages
from foldline.dialects.parsing.reader import Reader
from tests.histories import assistant, system, user

EXPLICIT = {"mode": "explicit", "ttl": "30m"}


def marked(**marker):
    return [{"type": "text", "text": "Hello.", "cache_control": {"type": "ephemeral", **marker}}]


def with_breakpoint(**marker):
    return [{"type": "text", "text": "Hello.", "prompt_cache_breakpoint": {"mode": "explicit", **marker}}]


def parsed(dialect, fields):
    body = json.dumps({"model": "m", "messages": [user()]} | fields).encode()
    return Reader(RequestLimits(), 0).read(dialect, body)


@pytest.mark.parametrize(
    ("dialect", "fields", "seconds"),
    [
        (chat, {}, None),
        (chat, {"prompt_cache_retention": "24h"}, None),
        (chat, {"prompt_cache_retention": "in_memory"}, 300),
        (chat, {"prompt_cache_options": {"ttl": "30m"}}, 1800),
        (chat, {"prompt_cache_retention": "24h", "prompt_cache_options": {"ttl": "30m"}}, 1800),
        (chat, {"messages": [user(with_breakpoint(ttl="12h"))], "prompt_cache_options": EXPLICIT}, 43_200),
        (chat, {"messages": [user(with_breakpoint())], "prompt_cache_options": EXPLICIT}, 1800),
        (chat, {"messages": [user(with_breakpoint(ttl="12h"))], "prompt_cache_options": {"ttl": "30m"}}, 1800),
        (chat, {"messages": [user('Is "cache_control": {"ttl": "1h"} right?')]}, None),
        (messages, {"cache_control": {"type": "ephemeral", "ttl": "1h"}}, 3600),
        (messages, {"system": marked(ttl="1h")}, 3600),
        (messages, {"messages": [user(marked())]}, 300),
        (
            messages,
            {"system": marked(ttl="1h"), "messages": [user(marked(ttl="1h")), assistant(), user(marked())]},
            300,
        ),
    ],
)
def test_a_request_says_how_long_it_is_cached(dialect, fields, seconds):
    assert caching.lifetime(parsed(dialect, fields)) == seconds


@pytest.mark.parametrize(
    ("dialect", "model", "fields", "caches", "caches_fixed_part"),
    [
        (chat, "gpt-5", {}, True, True),
        (chat, "gpt-5.6", {"messages": [system(), user()]}, True, False),
        (chat, "gpt-5.6", {"messages": [system(with_breakpoint()), user()]}, True, True),
        (chat, "gpt-5.6", {"prompt_cache_options": EXPLICIT}, False, False),
        (chat, "anthropic/claude-haiku-4.5", {"messages": [system(marked()), user()]}, True, True),
        (messages, "claude-haiku-4-5", {"system": "Be brief."}, False, False),
        (messages, "claude-haiku-4-5", {"system": "Be brief.", "cache_control": {"type": "ephemeral"}}, True, False),
        (messages, "claude-haiku-4-5", {"system": "Be brief.", "messages": [user(marked())]}, True, False),
        (messages, "claude-haiku-4-5", {"system": marked(), "messages": [user(marked())]}, True, True),
    ],
)
def test_the_markers_say_what_is_cached(dialect, model, fields, caches, caches_fixed_part):
    asked = caching.asked_by(parsed(dialect, fields | {"model": model}))
    assert (asked.caches, asked.caches_fixed_part) == (caches, caches_fixed_part)
