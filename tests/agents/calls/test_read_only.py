import pytest

from foldline.agents.calls.effects import effect_of, sounds_like_a_fetch
from foldline.agents.calls.read_only import only_reads
from tests.compaction.folding import at_once
from tests.compaction.note.notes import actions, did, section, word, written
from tests.histories import assistant, big, calls, chat, result, user


@pytest.mark.parametrize(
    "tool", ["Read", "read_file", "WebFetch", "mcp__shop__get_order", "listIssues", "search", "Grep", "web_search"]
)
def test_a_tool_that_is_named_for_reading_only_reads(tool):
    assert only_reads(tool, {"id": "7"})


@pytest.mark.parametrize(
    "tool",
    ["issue_refund", "get_or_create_user", "mark_read", "add_to_list", "search_replace", "query", "listen", "upload"],
)
def test_any_other_tool_may_act(tool):
    assert not only_reads(tool, {"path": "a.txt"})


@pytest.mark.parametrize(
    ("command", "reads"),
    [
        ("cd src && grep -rn fare . 2>/dev/null | head", True),
        ("sed -n 10,40p a.py", True),
        ("git diff HEAD~1", True),
        ("cat a.txt | mail ann", False),
        ("ls && rm a.txt", False),
        ("find . -name '*.o' -delete", False),
        ("sed -i s/a/b/ a.py", False),
        ("cat a > b", False),
        ("echo $(./pay)", False),
        (r"echo $'it\'s done'; rm a.txt", False),
        (r"echo $'it\'s'; rm a.txt; echo $'it\'s'", False),
        (r"grep $'it\'s; rm' a.txt", True),
        ("git push", False),
    ],
)
def test_a_script_only_reads_if_every_command_in_it_does(command, reads):
    assert only_reads("bash", {"command": command}) == reads


def test_the_operation_decides_for_a_tool_that_has_several():
    assert only_reads("editor", {"command": "view", "path": "a.py"})
    assert not only_reads("fetch", {"url": "https://example.com", "method": "POST"})
    assert not only_reads("fetch", {"url": "https://example.com", "options": {"method": "POST"}})
    assert only_reads("fetch", {"url": "https://example.com", "options": {"method": "GET"}})


@pytest.mark.parametrize(
    "tool",
    [
        "search_delete",
        "get_and_remove",
        "mcp__mail__fetchDelete",
        "list-push",
        "GET_SET",
        "read_mark_seen",
        "find_files_and_frobnicate",
        "grep_replace",
        "clear_search",
    ],
)
def test_a_word_of_change_anywhere_in_a_name_outweighs_a_word_of_reading(tool):
    [action] = actions(did(tool, id="7"))
    assert not only_reads(tool, action.arguments)
    assert effect_of(action) == "acts"
    assert not sounds_like_a_fetch(tool)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("create_webhook", {"method": "GET"}),
        ("grant_access", {"path": "a.txt", "action": "read"}),
        ("create_cron_job", {"command": "echo hello"}),
        ("find_files", {"pattern": "*.tmp", "action": "delete"}),
        ("api", {"action": "list", "method": "DELETE"}),
        ("api", {"action": "get", "options": {"method": "POST"}}),
        ("remote", {"action": "read", "command": "rm a.txt"}),
    ],
)
def test_a_sign_of_a_change_outweighs_an_argument_that_reads(tool, arguments):
    assert not only_reads(tool, arguments)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("list_deleted_items", {}),
        ("get_settings", {}),
        ("get_commit", {}),
        ("mcp__deploy__get_status", {}),
        ("str_replace_editor", {"command": "view", "path": "a.py"}),
        ("str_replace_based_edit_tool", {"command": "view", "path": "a.py"}),
        ("memory", {"command": "view"}),
        ("run_terminal_cmd", {"command": "ls"}),
    ],
)
def test_a_read_that_only_resembles_a_change_stays_a_read(tool, arguments):
    assert only_reads(tool, arguments)


def ledger_of_forty(call):
    history = [user("Do it.")]
    for n in range(40):
        history += call(word(n))
    return section(written(history, tokens=500), "ledger")


@pytest.mark.parametrize("tool", ["search_delete", "find_files_and_remove"])
def test_the_note_keeps_every_call_of_a_tool_that_searches_and_changes(tool):
    ledger = ledger_of_forty(lambda name: did(tool, big(60), name=name))
    assert [n for n in range(40) if word(n) not in ledger] == []


@pytest.mark.parametrize("tool", ["open_ticket", "load_into_warehouse"])
def test_the_note_keeps_a_call_that_reads_a_file_and_may_do_more(tool):
    ledger = ledger_of_forty(lambda name: did(tool, big(60), file="orders.csv", customer=name))
    assert [n for n in range(40) if word(n) not in ledger] == []


@pytest.mark.parametrize("strategy", ["smart", "prune_tools"])
@pytest.mark.parametrize(("tool", "invites"), [("issue_refund", False), ("get_order", True)])
def test_only_a_read_is_ever_suggested_again(strategy, tool, invites):
    history = [m for n in range(12) for m in (user(), calls(tool, order=n), result(big(800, n)), assistant())]
    pruned = at_once([*history, user()], strategy=strategy)
    clipped = at_once([*history, user(), calls(tool, order=99), result(big(9000))], strategy=strategy)
    text = pruned.text + clipped.text
    assert ("repeated" in text, "smaller part" in text, "Files" in text) == (invites, invites, False)


def test_the_note_of_a_chat_speaks_of_no_files_or_calls():
    for window in (2000, 30_000):
        preface = at_once([*chat(300), user()], window=window).note.split("\n")[1]
        assert "left out to save room" in preface
        assert not any(word in preface.lower() for word in ("file", "call", "look", "source"))
