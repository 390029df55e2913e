"""What earlier reasoning takes up. Clients send all of it back, but most models read only that of the turn under way.

This changes counts alone. The reasoning is still forwarded, and the provider drops it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, compress, count
from operator import attrgetter
from typing import Any

from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation, Message
from foldline.core.providers import model_traits
from foldline.core.tokens import counter
from foldline.dialects import thinking, wire
from foldline.dialects.dialect import Request

_COUNTED, _DISCARDED = attrgetter("reasoning"), attrgetter("discarded")
_SWITCHES: tuple[tuple[tuple[str, ...], object], ...] = (  # a request's field, and its value that keeps all reasoning
    (("reasoning", "context"), "all_turns"),  # OpenAI
    (("thinking", "clear_thinking"), False),  # GLM
    (("thinking", "keep"), "all"),  # Kimi
    (("preserve_thinking",), True),  # Qwen
    (("reasoning_history",), "preserved"),  # Fireworks
    (("chat_template_kwargs", "preserve_thinking"), True),  # vLLM, SGLang and llama.cpp
    (("chat_template_kwargs", "clear_thinking"), False),
)


def tokens_in(content: object, model: str) -> int:
    """How many of the tokens of an assistant's content are thinking: in blocks, or in tags that open its text."""
    if isinstance(content, str):
        thought, closed, _ = content.partition("</think>") if content.startswith("<think>") else ("", "", "")
        return counter(model)(thought) if closed else 0
    return sum(thinking.tokens(part, model) for part in wire.parts(content) if thinking.is_thinking(part))


def recounted(conversation: Conversation, fields: Mapping[str, Any], model: str) -> Conversation:
    """With only the reasoning counted that the provider will read. It may have been recounted before, in any way."""
    messages = conversation.messages
    if not (any(map(_COUNTED, messages)) or any(map(_DISCARDED, messages))):
        return conversation
    start = 0 if _is_reread(fields, model) else _start_of_turn(messages)
    dropped = compress(count(), map(_COUNTED, messages[:start]))
    restored = compress(count(start), map(_DISCARDED, messages[start:]))
    if not (wrong := [*dropped, *restored]):
        return conversation
    changed = list(messages)
    for index in wrong:
        old = messages[index]
        tokens = old.tokens - old.reasoning + old.discarded
        changed[index] = old._replace(tokens=tokens, reasoning=old.discarded, discarded=old.reasoning)
    totals = accumulate(map(attrgetter("tokens"), changed), initial=0)
    return replace(conversation, messages=tuple(changed), totals=tuple(totals))


def changed_by_a_question(request: Request, checkpoint: Checkpoint) -> int:
    """The tokens at the prompt's end that miss the cache once a user turn follows, since that discards reasoning."""
    conversation, start = request.conversation, checkpoint.start
    reasoned = () if _is_reread(request.fields, request.model) else map(_COUNTED, conversation.messages[start:])
    first = next(compress(count(start), reasoned), len(conversation))
    return sum(checkpoint.tokens_of(conversation, index) for index in range(first, len(conversation)))


def _is_reread(fields: Mapping[str, Any], model: str) -> bool:
    for edit in wire.mappings(wire.mapping(fields.get("context_management")).get("edits")):  # Anthropic
        if wire.text(edit.get("type")).startswith("clear_thinking") and "keep" in edit:
            return edit["keep"] in ("all", {"type": "all"})
    for (*holder, name), keeping in _SWITCHES:
        value = (wire.mapping(fields.get(holder[0])) if holder else fields).get(name)
        if value not in (None, "auto"):
            return bool(value == keeping)
    rereads = model_traits(model).rereads_reasoning
    return rereads == "always" or (rereads == "with tools" and bool(fields.get("tools")))


def _start_of_turn(messages: Sequence[Message]) -> int:
    return next((index for index in range(len(messages) - 1, 0, -1) if thinking.starts_a_turn(messages[index])), 0)
