"""Reads the tools that a request declares, and makes the terse form of one.

Only a plain function that the client runs is ever shortened. A hosted tool, a tool of a provider's own design, one with
a grammar for its input, and one that the client has deferred all stay as they are.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from foldline.core.conversation import fingerprint
from foldline.core.text import one_line, split_sentences
from foldline.core.tools import Definition, Definitions
from foldline.dialects import wire
from foldline.dialects.counting import schemas
from foldline.dialects.dialect import Json, Request

TOOL_FIELDS = ("tools", "functions")  # Chat Completions still takes the second

LONGEST_FIRST_SENTENCE = 200  # characters; a description without stops is cut here
SHORTEST_FIRST_SENTENCE = 12  # characters; anything shorter is a heading such as "Usage:", so the next one joins it
SEARCHED_FOR_A_SENTENCE = 4 * LONGEST_FIRST_SENTENCE  # characters; indentation takes room until it is collapsed
DIGEST_LENGTH = 16  # characters; checkpoints store the digest, so this must not change
MATCHED_DESCRIPTION = 600  # characters; a description says first what the tool is for, and then how to call it

_SAFE_NAME = re.compile(r"[\w.:/-]{1,128}", re.ASCII)  # it may be listed in the prompt, where it must stay a name
_SCHEMA_FIELDS = ("parameters", "input_schema")
# Keywords of JSON Schema that say nothing about which values are valid.
_PROSE = ("description", "title", "examples", "example", "markdownDescription", "$comment", "$schema")
# Keywords whose value is a schema or a list of them, and those whose value maps names to schemas. Any other keyword,
# such as `default` or `enum`, holds data, in which a "description" is no prose.
_HOLD_SCHEMAS = (
    *("items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames"),
    *("anyOf", "oneOf", "allOf", "not", "if", "then", "else"),
)
_HOLD_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")


def in_fields(fields: Mapping[str, Any]) -> list[Json]:
    return wire.mappings(fields.get("tools")) + wire.mappings(fields.get("functions"))


def members(tools: list[Json]) -> Iterator[Json]:
    """Each tool, and in place of a namespace the tools in it."""
    for tool in tools:
        if tool.get("type") == "namespace":
            yield from wire.mappings(tool.get("tools"))
        else:
            yield tool


def name_of(tool: Json) -> str:
    inner = wire.mapping(tool.get("function") or tool.get("custom"))
    return wire.text(inner.get("name") or tool.get("name") or tool.get("type"))


def read(fields: Mapping[str, Any], model: str) -> Definitions:
    """Tools of one name, as two namespaces may hold, count as one, since a call gives only the name."""
    by_name: dict[str, Definition] = {}
    for tool in members(in_fields(fields)):
        definition = _definition(tool, model)
        namesake = by_name.get(definition.name)
        if namesake:
            definition = namesake._replace(
                tokens=namesake.tokens + definition.tokens,
                terse_tokens=namesake.terse_tokens + definition.terse_tokens,
                can_shorten=namesake.can_shorten and definition.can_shorten,
            )
        by_name[definition.name] = definition
    can_shorten = sorted(name for name, definition in by_name.items() if definition.can_shorten)
    # The digest shows when a client has changed its set of tools. It is empty if no tool can be shortened.
    digest = fingerprint(*can_shorten)[:DIGEST_LENGTH] if can_shorten else ""
    return Definitions(by_name, digest=digest)


def _definition(tool: Json, model: str) -> Definition:
    name = name_of(tool)
    tokens = schemas.shown_tokens(tool, model)
    if not _is_plain_function(tool) or not _SAFE_NAME.fullmatch(name):
        return Definition(name, tokens, tokens)
    function = wire.mapping(tool.get("function")) or tool
    schema = wire.mapping(function.get("parameters") or function.get("input_schema"))
    description = wire.text(function.get("description")).strip()
    about = " ".join([description[:MATCHED_DESCRIPTION], *wire.mapping(schema.get("properties"))])
    return Definition(name, tokens, schemas.shown_tokens(terse(tool), model), can_shorten=True, searchable_text=about)


def _is_plain_function(tool: Json) -> bool:
    function = wire.mapping(tool.get("function")) or tool
    if tool.get("defer_loading") or function.get("defer_loading") or not wire.text(function.get("name")):
        return False
    kind = tool.get("type") or "function"
    return kind == "function" or (kind == "custom" and "input_schema" in tool)  # Anthropic's word for a function


def terse(tool: Json) -> Json:
    """The tool with only its first sentence, and with a schema that allows exactly the same arguments."""
    if wire.mapping(tool.get("function")):
        return tool | {"function": _terse_function(tool["function"])}
    return _terse_function(tool)


def _terse_function(function: Json) -> Json:
    shortened = wire.without(function, "input_examples")
    description = wire.text(function.get("description"))
    if description.strip():
        shortened["description"] = _first_sentence(description)
    for field in _SCHEMA_FIELDS:
        if field in function:
            shortened[field] = _without_prose(function[field])
    return shortened


def _first_sentence(description: str) -> str:
    """A line break inside a sentence does not end it, since docstrings are wrapped. One before a new paragraph does."""
    start = description.strip()[:SEARCHED_FOR_A_SENTENCE]
    unwrapped = re.sub(r"\n[ \t]*(?=[a-z])", " ", start)
    first = ""
    for sentence in split_sentences(unwrapped):
        first = one_line(f"{first} {sentence}")
        if len(first) >= SHORTEST_FIRST_SENTENCE:
            break
    if len(first) > LONGEST_FIRST_SENTENCE:
        return first[:LONGEST_FIRST_SENTENCE].rsplit(" ", 1)[0] + " …"
    return first


def _without_prose(schema: object) -> object:
    if isinstance(schema, list):
        return [_without_prose(choice) for choice in schema]
    if not isinstance(schema, dict):
        return schema
    bare = wire.without(schema, *_PROSE)
    for keyword, value in schema.items():
        if keyword in _HOLD_SCHEMAS:
            bare[keyword] = _without_prose(value)
        elif keyword in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            bare[keyword] = {name: _without_prose(member) for name, member in value.items()}
    return bare


def declared(request: Request) -> list[str]:
    """The names of the request's tools, also of those that an item of its history declares."""
    tools = in_fields(request.fields)
    for message in (*request.conversation.system_messages, *request.conversation.messages):
        may_declare_tools = message.permanent and message.role == "system"  # no fold drops an item that changes tools
        if may_declare_tools:
            item = wire.decode(request.item(message.item_index))
            tools += wire.mappings(item.get("tools"))
    return [name_of(tool) for tool in members(tools) if not _is_hosted_shell(tool)]


def _is_hosted_shell(tool: Json) -> bool:
    """The model reads such a shell's output before Foldline can, so it is of no use for a look-up."""
    environment = wire.mapping(tool.get("environment"))
    return wire.text(environment.get("type")).startswith("container")


def names_in_tool_choice(fields: Mapping[str, Any]) -> list[str]:
    """The names of the tools that `tool_choice` forces or allows. The provider refuses it if one is not declared."""
    choice = wire.mapping(fields.get("tool_choice") or fields.get("function_call"))
    allowed = wire.mapping(choice.get("allowed_tools")) or choice  # Chat Completions nests the list one level deeper
    tools = wire.mappings(allowed.get("tools")) or [choice]
    return [name_of(tool) for tool in tools if "name" in tool or "function" in tool]
