"""A provider's own compaction, `POST /responses/compact`, as one more method to compare with."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from foldline.core.errors import InputError
from foldline.dialects import wire
from foldline.dialects.dialect import Json
from foldline.evaluation.probes.endpoint import Endpoint
from foldline.evaluation.recordings.recording import SYSTEM_ROLES, Recording, text_of


@dataclass(frozen=True, slots=True)
class Compacted:
    """What the provider made of a recording's first `turn` messages."""

    turn: int = 0
    output: Sequence[Json] = ()

    def request(self, model: str, messages: Sequence[Json]) -> Json:
        """The Responses request for a history that starts with those messages."""
        leading = next((n for n, m in enumerate(messages) if m["role"] not in SYSTEM_ROLES), 0)
        items = list(self.output)
        for message in messages[max(self.turn, leading) :]:
            items += _items(message)
        request: Json = {"model": model, "input": items}
        if leading:
            request["instructions"] = "\n\n".join(map(text_of, messages[:leading]))
        return request


async def compact_at(endpoint: Endpoint, model: str, recording: Recording, turns: Sequence[int]) -> list[Compacted]:
    """No compaction, and then one at each of `turns`, each building on the one before."""
    chain = [Compacted()]
    for turn in turns:
        reply = await endpoint.post("/responses/compact", chain[-1].request(model, recording.messages[:turn]))
        output = wire.mappings(reply.body.get("output"))
        if not output:
            raise InputError(f"/responses/compact gave no output for {recording.name}: {reply.complaint}")
        chain.append(Compacted(turn, output))
    return chain


async def answer(endpoint: Endpoint, request: Json) -> tuple[str | None, int]:
    """The answer, and the size of its prompt: only the provider can count a compacted item."""
    limit = endpoint.output_limit(request["model"])
    body = (await endpoint.post("/responses", request | {"store": False, "max_output_tokens": limit})).body
    text = ""
    for item in wire.mappings(body.get("output")):
        if item.get("type") == "message":
            text += "".join(wire.text(part.get("text")) for part in wire.mappings(item.get("content")))
    return text or None, wire.number(wire.mapping(body.get("usage")).get("input_tokens"))


def _items(message: Json) -> Iterator[Json]:
    text = text_of(message)
    if message["role"] == "tool":
        yield {"type": "function_call_output", "call_id": message.get("tool_call_id"), "output": text}
    elif text:
        yield {"role": "user" if message["role"] == "function" else message["role"], "content": text}
    for call in wire.mappings(message.get("tool_calls")):
        made = wire.mapping(call.get("function") or call.get("custom"))
        arguments = made.get("arguments") or made.get("input") or "{}"
        yield {"type": "function_call", "call_id": call.get("id"), "name": made.get("name"), "arguments": arguments}
