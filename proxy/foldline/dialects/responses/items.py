"""The items of the Responses API. One item is one `Message`.

The items of one response and the outputs of its calls are one step, so reasoning stays with what it led to. An item of
an unknown type is counted and kept or dropped whole, and is paired if it has a `call_id`.
"""

from collections.abc import Sequence
from itertools import islice

from foldline.core.checkpoint import MESSAGE_FRAMING_TOKENS, Entry
from foldline.core.conversation import Call, HostedCall, Message, Role
from foldline.core.tokens import counter
from foldline.dialects import content, wire
from foldline.dialects.counting import media, schemas
from foldline.dialects.dialect import Json

TEXT = "input_text"
LONGEST_WAIT = 256  # items for which an unanswered call holds its step open

_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user"}
_TEXT_OUTPUTS = (
    "function_call_output",
    "custom_tool_call_output",
    "local_shell_call_output",
    "apply_patch_call_output",
)
_ARGUMENT_FIELDS = ("arguments", "input", "action", "operation")  # each kind of call has one of these
_SETTINGS = ("additional_tools", "configuration_update")  # they hold for the rest of the conversation
_REMINDERS = ("current_time_reminder", "reasoning_deadline")
_TOOL_SEARCH = ("tool_search_call", "tool_search_output")  # the tools that these load stay loaded
_PERMANENT = ("compaction", *_SETTINGS, *_TOOL_SEARCH)
# As the live request, a trigger is always kept and stays last.
_OPAQUE_ROLES: dict[str, Role] = {"compaction_trigger": "user", **dict.fromkeys(_SETTINGS + _REMINDERS, "system")}


def read(item: Json, position: int, earlier: Sequence[Message], model: str) -> Message:
    message = _read(item, position, earlier, model)
    if item.get("type") in _PERMANENT:
        message = message._replace(permanent=True)
    if message.continues_step or not earlier:
        return message
    same_response = message.role == "assistant" and _may_go_on(earlier[-1])
    return message._replace(continues_step=same_response or "approval_request_id" in item or _awaits_output(earlier))


def _may_go_on(last: Message) -> bool:
    """Whether more of the same response may follow this item."""
    if last.role != "assistant":
        return False
    is_output = last.call_id is not None
    if last.permanent:
        return is_output  # the provider may search for a tool, and call it at once
    return not is_output


def _read(item: Json, position: int, earlier: Sequence[Message], model: str) -> Message:
    kind = wire.text(item.get("type"))
    if is_reference(item):
        return content.read("assistant", [{"reference": item.get("id")}], position, (), model)._replace(
            has_unknown_size=True
        )
    if kind in ("message", ""):
        role = _ROLES.get(wire.role(item, f"input[{position}]"), "assistant")
        return content.read(role, item.get("content"), position, earlier, model)
    if kind == "reasoning":
        text = content.text_of(item.get("content") or item.get("summary"))
        tokens = max(counter(model)(text), media.sealed_tokens(wire.text(item.get("encrypted_content"))))
        message = Message("assistant", "", MESSAGE_FRAMING_TOKENS + tokens, position, reasoning_tokens=tokens)
        is_stored = "id" in item and not (item.get("content") or item.get("encrypted_content"))
        return message._replace(has_unknown_size=is_stored)
    if kind.endswith("_output") or kind == "mcp_approval_response":
        return _output(kind, item, position, model)
    if item.get("call_id") or kind == "mcp_approval_request":
        calls = (_call(kind, item),)
        return Message(
            "assistant", "", MESSAGE_FRAMING_TOKENS + schemas.call_tokens(calls, model), position, calls=calls
        )
    if kind == "mcp_call":
        return _opaque("assistant", item, position, model)._replace(hosted_calls=(_hosted_call(item),))
    return _opaque(_OPAQUE_ROLES.get(kind, "assistant"), item, position, model)


def is_reference(item: Json) -> bool:
    """Whether the item only names one that the provider has stored. Its type may be left out."""
    kind = wire.text(item.get("type"))
    return kind == "item_reference" or (not kind and set(item) - {"type"} == {"id"})


def _call(kind: str, item: Json) -> Call:
    arguments = None
    for field in _ARGUMENT_FIELDS:
        if field in item:
            arguments = item[field]
            break
    if arguments is None:
        arguments = wire.without(item, "type", "id", "call_id", "status")
    return Call(
        wire.text(item.get("call_id") or item.get("id")),
        wire.text(item.get("name")) or kind.removesuffix("_call"),
        wire.as_text(arguments),
        background=item.get("async") is True,
    )


def _hosted_call(item: Json) -> HostedCall:
    """Its id is that of the request for its approval, if there was one."""
    call = Call(
        wire.text(item.get("approval_request_id")), wire.text(item.get("name")), wire.text(item.get("arguments"))
    )
    if item.get("error"):
        return HostedCall(call, wire.as_text(item["error"]), failed=True)
    return HostedCall(call, wire.text(item.get("output")), failed=False)


def _output(kind: str, item: Json, position: int, model: str) -> Message:
    call_id = wire.text(item.get("call_id") or item.get("approval_request_id") or item.get("id"))
    failed = item.get("status") == "failed" or item.get("approve") is False
    if kind in _TEXT_OUTPUTS:
        message = content.read("tool", item.get("output"), position, (), model)
    elif kind == "shell_call_output":
        runs = wire.mappings(item.get("output"))
        message = content.read("tool", _printed_by(runs), position, (), model)
        failed = any(wire.mapping(run.get("outcome")).get("exit_code") != 0 for run in runs)
    else:
        # No text may stand in for a screenshot or a list of tools, and only the role `tool` is ever replaced.
        message = _opaque("assistant", item, position, model)
    return message._replace(call_id=call_id, failed=failed, continues_step=True)


def _printed_by(runs: list[Json]) -> str:
    """The output of a shell's commands."""
    streams = []
    for run in runs:
        streams += [wire.text(run.get("stdout")), wire.text(run.get("stderr"))]
    return "\n".join(filter(None, streams))


def _opaque(role: Role, item: Json, position: int, model: str) -> Message:
    return content.read(role, [{"item": wire.without(item, "id", "status")}], position, (), model)


def _awaits_output(earlier: Sequence[Message]) -> bool:
    """Whether the latest step has a call that is not answered yet. Other items may come between the two."""
    answered, waiting = set(), False
    for message in islice(reversed(earlier), LONGEST_WAIT):
        answered.add(message.call_id)
        waiting = waiting or any(call.id not in answered and not call.background for call in message.calls)
        if not message.continues_step:
            return waiting
    return False


def detached(raw: bytes) -> bytes:
    """A call that is sent without its step. By its id, the provider would ask for the reasoning that came with it."""
    item = wire.decode(raw)
    return wire.encode(wire.without(item, "id")) if item.get("call_id") or item.get("type") in _TOOL_SEARCH else raw


def user_turn(text: str) -> Json:
    return {"type": "message", "role": "user", "content": [{"type": TEXT, "text": text}]}


def edited(item: Json, entry: Entry) -> list[Json]:
    if "role" in item:
        return [item | {"content": content.edited(item.get("content"), entry.before, entry.text, TEXT)}]
    if entry.text is None:
        return [user_turn(entry.before), item]
    if item.get("type") == "shell_call_output":
        runs = wire.mappings(item.get("output"))[-1:]
        return [item | {"output": [run | {"stdout": entry.text, "stderr": ""} for run in runs]}]
    return [item | {"output": content.edited(item.get("output"), "", entry.text, TEXT)}]


def in_full(item: Json) -> Json:
    """A message in the long form that it has in a response, which is the only one that some clients read."""
    if item.get("type", "message") != "message" or "role" not in item:
        return item
    kind = "output_text" if item["role"] == "assistant" else TEXT
    return item | {"type": "message", "content": wire.parts(item.get("content"), kind)}
