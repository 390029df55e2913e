"""What earlier reasoning takes up. Clients send all of it back, but most models read only that of the turn under way.

This changes counts alone. The reasoning is still forwarded, and the provider drops it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from operator import attrgetter
from typing import Any

from foldline.core.checkpoint import Checkpoint
from foldline.core.conversation import Conversation, Message
from foldline.core.providers import model_traits
from foldline.core.tokens import counter
from foldline.dialects import thinking, wire
from foldline.dialects.dialect import Request

_COUNTED, _DISCARDED = attrgetter("reasoning_tokens"), attrgetter("discarded_reasoning_tokens")
_SWITCHES: tuple[tuple[tuple[str, ...], object], ...] = (  # a field's path, and its value that keeps all reasoning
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
    if not isinstance(content, str):
        return sum(thinking.tokens(part, model) for part in wire.parts(content) if thinking.is_thinking(part))
    if not content.startswith("<think>"):
        return 0
    thought, closing_tag, _ = content.partition("</think>")
    return counter(model)(thought) if closing_tag else 0


def recounted(conversation: Conversation, fields: Mapping[str, Any], model: str) -> Conversation:
    """With only the reasoning counted that the provider will read. It may have been recounted before, in any way."""
    messages = conversation.messages
    if not (any(map(_COUNTED, messages)) or any(map(_DISCARDED, messages))):
        return conversation
    first_read = 0 if _is_reread(fields, model) else _start_of_turn(messages)
    miscounted = [index for index in range(first_read) if messages[index].reasoning_tokens]
    miscounted += [index for index in range(first_read, len(messages)) if messages[index].discarded_reasoning_tokens]
    if not miscounted:
        return conversation
    changed = list(messages)
    for index in miscounted:
        old = messages[index]
        tokens = old.tokens - old.reasoning_tokens + old.discarded_reasoning_tokens
        changed[index] = old._replace(
            tokens=tokens,
            reasoning_tokens=old.discarded_reasoning_tokens,
            discarded_reasoning_tokens=old.reasoning_tokens,
        )
    totals = accumulate(map(attrgetter("tokens"), changed), initial=0)
    return replace(conversation, messages=tuple(changed), totals=tuple(totals))


def changed_by_a_question(request: Request, checkpoint: Checkpoint) -> int:
    """The tokens at the prompt's end that miss the cache once a user turn follows, since that discards reasoning."""
    if _is_reread(request.fields, request.model):
        return 0
    conversation = request.conversation
    first = checkpoint.start
    while first < len(conversation) and not conversation.messages[first].reasoning_tokens:
        first += 1
    return sum(checkpoint.tokens_of(conversation, index) for index in range(first, len(conversation)))


def _is_reread(fields: Mapping[str, Any], model: str) -> bool:
    for edit in wire.mappings(wire.mapping(fields.get("context_management")).get("edits")):  # Anthropic
        if wire.text(edit.get("type")).startswith("clear_thinking") and "keep" in edit:
            return edit["keep"] in ("all", {"type": "all"})
    for path, keeping in _SWITCHES:
        value = fields.get(path[0])
        for name in path[1:]:
            value = wire.mapping(value).get(name)
        if value not in (None, "auto"):
            return bool(value == keeping)
    rereads = model_traits(model).rereads_reasoning
    return rereads == "always" or (rereads == "with tools" and bool(fields.get("tools")))


def _start_of_turn(messages: Sequence[Message]) -> int:
    for index in reversed(range(len(messages))):
        if thinking.starts_a_turn(messages[index]):
            return index
    return 0
