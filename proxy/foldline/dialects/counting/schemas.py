"""What tool definitions, calls and output schemas take up. The text made here is only ever counted.

OpenAI shows functions to its models as TypeScript-like types, which take far fewer tokens than their JSON.
"""

from collections.abc import Sequence

from foldline.core.conversation import Call
from foldline.core.providers import model_traits
from foldline.core.tokens import counter
from foldline.dialects import wire
from foldline.dialects.dialect import Json

DEEPEST = 20  # levels of a schema that are spelt out as types; what lies below is counted as JSON
# In tokens, fitted to recorded usage.
REQUEST_FRAMING = 3
PARALLEL_FRAMING = 12

_UNSHOWN = ("additionalProperties", "required", "strict")


def definition_tokens(tools: list[Json], output: Json, model: str) -> int:
    """The tools, the output schema, and the framing of a request."""
    count = counter(model)
    preamble = model_traits(model).tool_preamble if tools else 0
    return REQUEST_FRAMING + preamble + count(_tools_text(tools, model)) + count(_output_text(output))


def shown_tokens(tool: Json, model: str) -> int:
    """What one tool takes of `definition_tokens`. Its end shares a token with the opening of the next one."""
    count = counter(model)
    text = _definition(tool, model, loaded=False)
    opening = text[: len("//")]
    return count(text + opening) - count(opening)


def loaded_tokens(tools: list[Json], model: str) -> int:
    """Definitions that the history has loaded. They are shown in full, even if they are marked as deferred."""
    return counter(model)("".join(_definition(tool, model, loaded=True) for tool in tools))


def deferred_tokens(tools: list[Json], model: str) -> dict[str, int]:
    """What each of Anthropic's deferred tools adds to the prompt once a message has loaded it, by its name."""
    deferred = [tool for tool in tools if tool.get("defer_loading") and not _is_openai_function(tool)]
    return {wire.text(tool.get("name")): loaded_tokens([tool], model) for tool in deferred}


def call_tokens(calls: Sequence[Call], model: str) -> int:
    """A name is counted twice because the result repeats it. Parallel calls are wrapped in one more call."""
    count, framing = counter(model), model_traits(model).call_framing
    wrapper = PARALLEL_FRAMING if len(calls) > 1 else 0
    return wrapper + sum(framing + 2 * count(call.name) + count(call.arguments) for call in calls)


def _tools_text(tools: list[Json], model: str) -> str:
    shown = "".join(_definition(tool, model, loaded=False) for tool in tools)
    return f"# Tools\n\n## functions\n\nnamespace functions {{\n\n{shown}}} // namespace functions" if tools else ""


def _output_text(output: Json) -> str:
    schema = wire.mapping(output.get("schema"))
    if not schema:
        return ""
    name, described = wire.text(output.get("name")), _comment(output.get("description"))
    return f"# Response Formats\n\n## {name}\n\n{described}{wire.spelt(_shown(schema, DEEPEST))}"


def _definition(tool: Json, model: str, *, loaded: bool) -> str:
    """What the model is shown of a tool in the shape of any API. Until it is `loaded`, a deferred one shows little."""
    declared = wire.without(tool, "defer_loading")
    tool = wire.mapping(tool.get("function")) or tool
    heading = f"{_comment(tool.get('description'))}{wire.text(tool.get('name'))}\n\n"
    if tool.get("type") == "namespace":
        members = [member for member in wire.mappings(tool.get("tools")) if loaded or not member.get("defer_loading")]
        return heading + "".join(_definition(member, model, loaded=True) for member in members)
    if tool.get("defer_loading") and not loaded:
        # OpenAI holds back only the schema. Anthropic shows nothing of the tool.
        return heading if _is_openai_function(tool) else ""
    if _is_openai_function(tool) and model_traits(model).tools_as_types:
        return _function(tool)
    return f"{wire.spelt(declared)}\n\n"


def _is_openai_function(tool: Json) -> bool:
    return tool.get("type", "function") == "function" and "input_schema" not in tool


def _function(tool: Json) -> str:
    schema = wire.mapping(tool.get("parameters"))
    argument = f"_: {_type(schema, DEEPEST)}" if schema.get("properties") else ""
    return f"{_comment(tool.get('description'))}type {wire.text(tool.get('name'))} = ({argument}) => any;\n\n"


def _type(schema: Json, depth: int) -> str:
    """The schema as a type. `depth` is how many more levels are spelt out."""
    if not depth:
        return wire.spelt(schema)
    if isinstance(schema.get("enum"), list):
        return " | ".join(map(wire.spelt, schema["enum"]))
    choices = wire.mappings(schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"))
    if choices:
        return " | ".join(_type(choice, depth - 1) for choice in choices)
    if wire.mapping(schema.get("properties")):
        return _object_type(schema, depth)
    kind = schema.get("type")
    if kind == "array":
        return f"{_type(wire.mapping(schema.get('items')), depth - 1)}[]"
    if isinstance(kind, list):
        return " | ".join(map(wire.text, kind))
    return wire.text(kind) or "any"


def _object_type(schema: Json, depth: int) -> str:
    required = set(map(wire.text, schema["required"])) if isinstance(schema.get("required"), list) else set()
    text = "{\n"
    for name, field in schema["properties"].items():
        text += _field(name, wire.mapping(field), name in required, depth)
    text += "}"
    # A definition is shown where it is used. Counting it once keeps a recursive schema finite.
    for definition in wire.mapping(schema.get("$defs")).values():
        text += _type(wire.mapping(definition), depth - 1)
    return text


def _field(name: str, schema: Json, required: bool, depth: int) -> str:
    default = f" // default: {wire.spelt(schema['default'])}" if "default" in schema else ""
    comments = _comment(schema.get("title")) + _comment(schema.get("description"))
    return f"{comments}{name}{'' if required else '?'}: {_type(schema, depth - 1)},{default}\n"


def _comment(text: object) -> str:
    return f"// {text}\n" if wire.text(text) else ""


def _shown(value: object, depth: int) -> object:
    """A schema less the keywords that only steer decoding."""
    if isinstance(value, list) and depth:
        return [_shown(item, depth - 1) for item in value]
    if isinstance(value, dict) and depth:
        return {name: _shown(item, depth - 1) for name, item in value.items() if name not in _UNSHOWN}
    return value
