"""The names of the tools that a request declares and the client runs itself, in the shape of any of the APIs."""

from collections.abc import Iterator

from foldline.dialects import wire
from foldline.dialects.dialect import Json, Request


def declared(request: Request) -> list[str]:
    tools = wire.mappings(request.fields.get("tools")) + wire.mappings(request.fields.get("functions"))
    for message in (*request.conversation.leading, *request.conversation.messages):
        if message.permanent and message.role == "system":  # the Responses API also declares tools in an item
            tools += wire.mappings(wire.decode(request.item(message.position)).get("tools"))
    return [name for tool in tools for name in _names(tool)]


def _names(tool: Json) -> Iterator[str]:
    if wire.text(wire.mapping(tool.get("environment")).get("type")).startswith("container"):
        return  # the provider runs this shell, and the model reads its output before Foldline can
    for one in wire.mappings(tool.get("tools")) or [tool]:  # a namespace holds several
        inner = wire.mapping(one.get("function") or one.get("custom"))
        yield wire.text(inner.get("name") or one.get("name") or one.get("type"))
