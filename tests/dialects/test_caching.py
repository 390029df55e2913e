import json

import pytest

from foldline.config.settings import RequestLimits
from foldline.dialects import caching, chat
from foldline.dialects.anthropic import messages
from foldline.dialects.parsing.reader import Reader
from tests.histories import assistant, user


def marked(**marker):
    return [{"type": "text", "text": "Hello.", "cache_control": {"type": "ephemeral", **marker}}]


@pytest.mark.parametrize(
    ("dialect", "fields", "seconds"),
    [
        (chat, {}, None),
        (chat, {"prompt_cache_retention": "24h"}, 86_400),
        (chat, {"prompt_cache_retention": "in_memory"}, 300),
        (chat, {"prompt_cache_options": {"ttl": "30m"}}, 1800),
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
    body = json.dumps({"model": "m", "messages": [user()]} | fields).encode()
    assert caching.lifetime(Reader(RequestLimits(), 0).read(dialect, body)) == seconds
