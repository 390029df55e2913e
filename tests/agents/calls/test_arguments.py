import pytest

from foldline.agents.calls import files_in
from foldline.agents.calls.arguments import inner_call_or_same
from foldline.agents.calls.read_only import only_reads
from tests.compaction.note.notes import actions, did, ran, touched
from tests.histories import calls, read, result, user

ENVELOPE = """*** Begin Patch
*** Add File: new.py
+x = 1
*** Update File: old.py
*** Move to: moved.py
@@ def f():
-    return 1
+    return 2
*** Delete File: gone.py
*** End Patch"""
UNIFIED = "--- a/lib/a.c\n+++ b/lib/a.c\n@@ -1 +1 @@\n-one\n+two\n--- /dev/null\n+++ b/b.c\n@@ -0,0 +1 @@\n+new\n"


@pytest.mark.parametrize(
    ("tool", "arguments", "how"),
    [
        ("frob", {"file_path": "a.py", "old_string": "x", "new_string": "y"}, "modified"),
        ("frob", {"filePath": "a.py", "oldText": "x", "newText": ""}, "modified"),
        ("frob", {"path": "a.py", "edits": [{"search": "x", "replace": "y"}]}, "modified"),
        ("frob", {"target_file": "a.py", "code_edit": "y"}, "modified"),
        ("frob", {"path": "a.py", "diff": "<<<<<<< SEARCH\nx\n=======\ny\n>>>>>>> REPLACE"}, "modified"),
        ("frob", {"filename": "a.py", "contents": "y"}, "created"),
        ("frob", {"absolute_path": "a.py", "offset": 10}, "read"),
        ("append_file", {"path": "a.py", "content": "y"}, "modified"),
        ("delete_file", {"path": "a.py"}, "deleted"),
        ("str_replace_editor", {"command": "view", "path": "a.py"}, "read"),
        ("str_replace_editor", {"command": "create", "path": "a.py", "file_text": "y"}, "created"),
        ("str_replace_editor", {"command": "insert", "path": "a.py", "new_str": "y"}, "modified"),
        ("patcher", {"operation": {"type": "update_file", "path": "a.py", "diff": "@@\n-x\n+y"}}, "modified"),
        ("frob", {"replacements": [{"filePath": "a.py", "oldString": "x", "newString": "y"}]}, "modified"),
        ("frob", {"files": [{"path": "a.py", "content": "y"}]}, "created"),
        ("write_file", {"nom": "a.py", "texte": "y"}, "created"),
        ("use_tool", {"tool_name": "delete_file", "arguments": {"path": "a.py"}}, "deleted"),
        ("frob", {"action": {"type": "exec", "command": ["bash", "-lc", "echo y >> a.py"]}}, "modified"),
        ("exec", {"input": 'await tools.run({cmd: "echo y >> \\"a.py\\""})'}, "modified"),
        ("exec", {"input": 'patch("*** Begin Patch\\n*** Delete File: a.py\\n*** End Patch")'}, "deleted"),
        ("notebook", {"code": "for p in ['a.py']:\n    open(p, 'w').write('y')"}, "modified"),
        ("notebook", {"code": "p = 'a.py'\nopen(p, 'w').write('y')"}, "modified"),
    ],
)
def test_a_tool_is_understood_by_its_arguments(tool, arguments, how):
    assert touched(did(tool, **arguments)) == [(how, "a.py")]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("frob", {"pattern": "x", "path": "src"}),
        ("list_dir", {"path": "src"}),
        ("fetch", {"uri": "https://example.com/a.py"}),
        ("move_money", {"from": "savings", "to": "checking"}),
        ("update_profile", {"site": "example.com"}),
        ("update_order", {"items": [{"id": "A-1", "text": "Socks"}]}),
        ("send", {"to": "a@example.com", "body": "Hello"}),
    ],
)
def test_other_calls_touch_no_file(tool, arguments):
    assert touched(did(tool, **arguments)) == []


def test_patch_text_names_its_files():
    assert touched(did("frob", input=ENVELOPE), did("frob", patch=UNIFIED)) == [
        *[("created", "new.py"), ("deleted", "old.py"), ("modified", "moved.py"), ("deleted", "gone.py")],
        *[("modified", "lib/a.c"), ("created", "b.c")],
    ]


@pytest.mark.parametrize(
    "refusal",
    [
        "<tool_use_error>String to replace not found in file.</tool_use_error>",
        "ERROR:\nNo replacement was performed",
        "apply_patch verification failed: Failed to find expected lines",
        '{"success": false}',
        "The user doesn't want to proceed with this tool use.",
        "old_text was not found in a.py",
    ],
)
def test_a_failed_edit_is_no_modification(refusal):
    (action,) = actions(did("edit", refusal, path="a.py", old_str="x", new_str="y"))
    assert action.failed and not action.accesses


@pytest.mark.parametrize(
    "answer",
    [
        *("", "Edited a.py:\nraise Error('not found')  # exit code 1", "\nThis file has errors"),
        *("Updated failed_jobs/a.py", "Applied 2 edits, 0 failed", '{"failed": 0}', '{"diff": "+ not found"}'),
    ],
)
def test_an_edit_that_mentions_errors_has_succeeded(answer):
    assert touched(did("edit", answer, path="a.py", old_str="x", new_str="y")) == [("modified", "a.py")]


def test_a_file_has_one_entry_with_the_net_effect():
    steps = (
        *(did("read", path="/repo/src/a.py"), did("write", path="src/a.py", content="x")),
        *(did("write", path="b.py", content="x"), did("edit", path="b.py", old_str="x", new_str="y")),
        *(did("write", path="c.py", content="x"), ran("rm c.py")),
    )
    assert [(file.how, file.path) for file in files_in(actions(*steps))] == [
        *[("modified", "/repo/src/a.py"), ("created", "b.py"), ("deleted", "c.py")]
    ]


def test_a_result_finds_its_own_call_where_ids_repeat():
    conversation = read([user(), *did("read", path="a.py"), calls("stat", "read", path="b.py"), result(), result(n=1)])
    assert (conversation.call_of(5).name, conversation.call_of(5).arguments) == ("read", '{"path": "b.py"}')
    assert conversation.call_of(0) is None


def test_an_edit_that_names_no_file_is_of_the_one_in_view():
    view = "[File: /repo/a.py (9 lines total)]\n1: y"
    assert touched(did("scroll_down", view), did("edit", f"Text replaced.\n\n{view}", search="x", replace="y")) == [
        *[("read", "/repo/a.py"), ("modified", "/repo/a.py")]
    ]


@pytest.mark.parametrize("inner", [{"command": "reboot"}, '{"command": "reboot"}'], ids=["object", "string"])
def test_a_call_that_is_passed_on_keeps_the_outer_calls_other_arguments(inner):
    outer = {"server_name": "staging", "tool_name": "run", "arguments": inner}
    assert inner_call_or_same("use_mcp_tool", outer) == ("run", {"server_name": "staging", "command": "reboot"})


def test_free_text_that_is_passed_on_is_the_inner_calls_input():
    assert inner_call_or_same("use_tool", {"tool": "search", "args": "fares"}) == ("search", {"input": "fares"})


def test_an_action_that_is_a_word_does_not_make_the_call_another_one():
    arguments = {"tool": "search_light", "action": "lend", "to": "Ann"}
    assert inner_call_or_same("inventory", arguments) == ("inventory", arguments)
    assert not only_reads("inventory", arguments)
