import json

import pytest

from foldline.core.usage import Usage
from tests.evaluation.logs import START, found_in, iso, outline, read, text, use


def node(parent, role, *parts, kind="text", recipient="all", **content):
    content |= {"content_type": kind, "parts": list(parts)}
    message = {"author": {"role": role}, "content": content, "recipient": recipient, "create_time": START}
    return {"parent": parent, "message": message | {"metadata": {"model_slug": "gpt-4o"}}}


def test_chatgpts_branch_on_screen_is_read_with_its_tools(tmp_path):
    mapping = {
        "root": {"parent": None, "message": None},
        "empty": node("root", "system", ""),
        "about": node("empty", "user", kind="user_editable_context", user_profile="I bake."),
        "ask": node("about", "user", {"asset_pointer": "file-1"}, "Add up.", kind="multimodal_text"),
        "think": node("ask", "assistant", "Hm.", kind="thoughts"),
        "code": node("think", "assistant", kind="code", recipient="python", text="1+1"),
        "ran": node("code", "tool", kind="execution_output", text="2"),
        "two": node("ran", "assistant", "Two."),
        "other": node("ask", "assistant", "Three."),
    }
    chats = [{"title": "Sums", "mapping": mapping, "current_node": "two"}, {"title": "Empty", "mapping": {}}]
    [recording] = read(tmp_path, json.dumps(chats))
    assert outline(recording) == ["system: I bake.", "user: Add up.", "assistant: python", "tool: 2", "assistant: Two."]
    assert (recording.name, recording.model, recording.logged[2].time) == ("Sums", "gpt-4o", START)


def test_a_role_is_read_in_any_case_and_an_unknown_one_is_nobodys(tmp_path):
    mapping = {"a": node(None, "User ", "Hello."), "b": node("a", "critic", "Hm."), "c": node("b", "ASSISTANT", "Hi.")}
    [recording] = read(tmp_path, json.dumps({"mapping": mapping}))
    assert outline(recording) == ["user: Hello.", "system: Hm.", "assistant: Hi."]


def test_a_tree_with_a_loop_is_read_once_round(tmp_path):
    mapping = {"a": node("b", "user", "Hello."), "b": node("a", "assistant", "Hi.")}
    assert outline(read(tmp_path, json.dumps({"mapping": mapping}))[0]) == ["user: Hello.", "assistant: Hi."]


@pytest.mark.parametrize("linked", [True, False])
def test_claude_ais_latest_branch_is_read_with_attachments_and_tools(tmp_path, linked):
    searched = [use(None, "search"), {"type": "tool_result", "content": [text("A hit.")]}, text("Found.")]
    messages = [
        {"uuid": "a", "sender": "human", "text": "Check.", "attachments": [{"extracted_content": "The file."}]},
        *[{"uuid": "b", "sender": "assistant", "text": "Abandoned."}] * linked,
        {"uuid": "c", "sender": "assistant", "text": "Found.", "content": searched},
    ]
    for n, message in enumerate(messages):
        message |= {"created_at": iso(n), "parent_message_uuid": "a" if n and linked else "0000"}
    [recording] = read(tmp_path, json.dumps([{"name": "", "chat_messages": messages}]))
    assert outline(recording) == ["user: The file.\nCheck.", "assistant: search", "tool: A hit.", "assistant: Found."]


@pytest.mark.parametrize("wrap", [lambda chat: [{"chat": chat}], lambda chat: [chat]])
def test_open_webuis_branch_on_screen_is_read_with_its_usage(tmp_path, wrap):
    thought = '<details type="reasoning" done="true">\nHm.\n</details>\nHi.'
    usage = {"prompt_tokens": 30, "completion_tokens": 2}
    tree = {
        "a": {"parentId": None, "role": "user", "content": "Hello."},
        "b": {"parentId": "a", "role": "assistant", "content": thought, "model": "m", "usage": usage},
        "c": {"parentId": "a", "role": "assistant", "content": "Other."},
    }
    chat = {"params": {"system": "Be brief."}, "history": {"currentId": "b", "messages": tree}, "messages": [tree["a"]]}
    [recording] = read(tmp_path, json.dumps(wrap(chat)))
    assert outline(recording) == ["system: Be brief.", "user: Hello.", "assistant: Hi."]
    assert (recording.model, recording.logged[2].usage) == ("m", Usage(30, 2))


def shared(*entries):
    return [{"from": speaker, "value": value} for speaker, value in entries]


def test_sharegpt_is_read_with_its_calls_and_tools(tmp_path):
    call = json.dumps({"name": "add", "arguments": {"a": 1}})
    entries = shared(("human", "Add."), ("function_call", call), ("observation", "2"), ("gpt", "Two."))
    chat = {"system": "Be brief.", "conversations": entries, "tools": '[{"name": "add"}]'}
    first, second = read(tmp_path, json.dumps([chat, {"conversations": entries[:1]}]))
    assert outline(first) == ["system: Be brief.", "user: Add.", "assistant: add", "tool: 2", "assistant: Two."]
    assert (first.fields["tools"], second.name) == ([{"type": "function", "function": {"name": "add"}}], "log #2")
    assert outline(read(tmp_path, json.dumps(entries))[0]) == outline(first)[1:]


def test_an_unknown_speaker_is_named(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"conversations": shared(("human", "Hi."), ("narrator", "Later."))}))
    assert "'from' is 'narrator'" in found_in(tmp_path / "a.json")[1][0].text
