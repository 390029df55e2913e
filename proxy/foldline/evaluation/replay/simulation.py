"""A simulated provider. It caches prefixes of whole messages, counts as Foldline does, and writes placeholders."""

import re

from cachetools import LRUCache

from foldline.compaction.summary.asking import LENGTH_LIMIT
from foldline.compaction.summary.forms import WORK_HEADINGS
from foldline.config.settings import RequestLimits
from foldline.core.conversation import Conversation
from foldline.core.usage import Usage
from foldline.costs.cache import SMALLEST_CACHED_PREFIX, Cache, Prompt
from foldline.dialects import chat
from foldline.dialects.dialect import Json, Request
from foldline.dialects.parsing.reader import Reader
from foldline.evaluation.probes.prompts import PLACEHOLDER

UNSTATED_WORDS = 200  # of a side call's answer, if its prompt asks for no length
INSTRUCTION_TAIL = 200  # characters at the end of a prompt, where a summary's instruction gives the length
READER_BYTES = 64 << 20  # for histories that were parsed before
REMEMBERED_PREFIXES = 200_000
_LENGTH = re.compile(LENGTH_LIMIT.format(words=r"(\d{1,6})"))


class Meter:
    """Says what each request uses, given those that came before it."""

    def __init__(self) -> None:
        self._reader = Reader(RequestLimits(), READER_BYTES)
        self._prefixes = LRUCache[tuple[int, str], bool](REMEMBERED_PREFIXES)

    def read(self, body: bytes) -> Request:
        return self._reader.read(chat, body)

    def use(self, request: Request, answer: str = "") -> Usage:
        """What the request uses now. Afterwards it is in the cache."""
        conversation = request.conversation
        head = hash((request.model, conversation.tool_tokens, *map(request.item, range(request.leading))))
        read = 0
        for length in range(len(conversation), -1, -1):
            prefix = (head, conversation.hashes[length])
            if self._prefixes.get(prefix):
                read = conversation.fixed + conversation.totals[length]
                break
            self._prefixes[prefix] = True
        return simulated_usage(conversation.tokens, read, conversation.count(answer))

    def expire(self) -> None:
        self._prefixes.clear()


def simulated_usage(size: int, prefix: int, output: int = 0) -> Usage:
    """What a prompt uses when the provider has seen its first `prefix` tokens before."""
    return Cache().usage(Prompt(size, prefix if prefix >= SMALLEST_CACHED_PREFIX else 0), output)


def words_asked(conversation: Conversation) -> int | None:
    """The length of the summary that a prompt asks for, if it asks for one."""
    asked = _LENGTH.search(conversation.messages[-1].text[-INSTRUCTION_TAIL:]) if conversation else None
    return int(asked[1]) if asked else None


def placeholder(conversation: Conversation) -> str:
    """A side call's answer where no model runs: as long as was asked for, so that it takes its room and its price."""
    words = words_asked(conversation) or UNSTATED_WORDS
    points_per_heading = max(words // len(PLACEHOLDER.split()) // len(WORK_HEADINGS), 1)
    points = [PLACEHOLDER.format(line=n, turn=conversation.tokens) for n in range(points_per_heading)]
    lines = []
    for heading in WORK_HEADINGS:
        lines += [f"## {heading}", *points]
    return "\n".join(lines)


def completion(model: str, text: str, usage: Usage) -> Json:
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    used = {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
    }
    return {
        "id": "simulated",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [choice],
        "usage": used,
    }
