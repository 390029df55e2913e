import pytest

from tests.compaction.note.notes import PICTURE, did, ran, section, written
from tests.histories import assistant, big, tool_loop, user


def ledger(*steps, tokens=4000):
    return section(written([user("Fix it."), *(m for step in steps for m in step)], tokens=tokens), "ledger")


def test_files_are_listed_by_folder_with_the_numbers_of_their_changes():
    text = ledger(
        did("edit", path="src/a.py", old_str="pass", new_str="def parse_row(row):\n    return row"),
        did("write", path="src/b.py", content="RETRIES = 3"),
        did("read", path="c.py"),
    )
    assert "Files changed:\nsrc/: b.py (created; #4), a.py (#2; added parse_row)\n" in text
    assert "Files read:\nc.py (#7)\n" in text


def test_an_edit_is_the_lines_that_differ():
    old, new = "import os\nRETRIES = 3", "import os\n# More patience.\nRETRIES = 5"
    text = ledger(did("edit", path="b.py", old_str=old, new_str=new))
    assert "#2 modified b.py\n - RETRIES = 3\n + # More patience.\n + RETRIES = 5\n" in text


@pytest.mark.parametrize(
    ("then", "said"),
    [
        (ran("make all -j 4"), "FAILED (it worked later, at #5)"),
        (ran("cd src && make all -j 1"), "FAILED (a similar call worked later, at #5)"),
        (did("edit", path="main.c", old_str="x", new_str="x;"), "FAILED (files were changed after it)"),
        (ran("make lint"), "FAILED"),
    ],
)
def test_an_error_says_what_became_of_it(then, said):
    text = ledger(ran("make all -j 4", "Exit code 2\nmain.c:3:1: error: no semicolon"), then)
    assert f"#3 $ make all -j 4 -> {said}: main.c:3:1: error: no semicolon\n" in text


def test_a_failed_fetch_is_not_mended_by_an_edit_but_by_another_fetch():
    missing, edit = did("fetch", "Error: 404", url="/a"), did("edit", path="main.c", old_str="x", new_str="x;")
    assert "fetch(url=/a) -> FAILED: Error: 404" in ledger(missing, edit)
    assert "FAILED (a similar call worked later, at #5)" in ledger(missing, did("fetch", "A page.", url="/b"))


def test_edits_outlast_commands_that_printed_nothing():
    edits = [did("edit", path="b.py", old_str=f"LIMIT_{n} = 1", new_str=f"LIMIT_{n} = 2") for n in range(6)]
    polls = [ran(f"gh api pulls/{n}/comments --jq .{chr(97 + n % 26) * 5}") for n in range(60)]
    text = ledger(*edits, *polls, tokens=800)
    assert all(f"+ LIMIT_{n} = 2" in text for n in range(6))


def test_a_sub_agents_report_is_cut_to_what_it_lists():
    chatter = "".join(f"Let me look at that for you{', and then at that' * n}.\n" for n in range(30))
    modes = "Modes:\n- `local` keeps prompts in SQLite.\n- `notes` keeps them in git.\n"
    text = ledger(did("Task", chatter + modes + chatter.upper(), prompt="How are prompts stored?"), tokens=900)
    assert "Modes:\n - `local` keeps prompts in SQLite.\n - `notes` keeps them in git." in text


@pytest.mark.parametrize("tag", ["subagent_notification", "task-notification"])
def test_a_report_that_answers_no_call_is_told_like_any_result(tag):
    finding = "The timeout comes from connect, which ignores the source address."
    started = did("spawn_helper", "It is still running.", job="Find the timeout bug.")
    report = [assistant("Waiting."), user(f"<{tag}>\n{finding}\n</{tag}>")]
    text = written([user("Fix it."), *started, *report, *tool_loop(70)], tokens=1000)
    assert finding in section(text, "ledger").partition("#5 a result that arrived by itself")[2]
    assert finding not in section(text, "dialogue")


def test_a_call_that_was_written_as_text_is_told_once():
    step = [assistant("First the tests.\n\n```bash\nmake check\n```"), user("<returncode>0</returncode>\n12 passed")]
    text = written([user("Fix it."), *step])
    assert "[#2 assistant] First the tests.\n" in text and text.count("make check") == 1


def test_a_call_that_gave_the_same_again_is_told_once_and_counted():
    text = ledger(ran("make"), ran("make"), ran("make"))
    assert text.endswith("oldest first:\n#3-5 2 × $ make\n#7 $ make -> ok, no output\n")


def test_short_results_outlast_long_ones_that_came_later():
    figures = [
        did("query", f'{{"rows": [[{4100 + n}.5]]}}', sql=f"SELECT sum(total) WHERE shop = {n}") for n in range(12)
    ]
    tables = [did("query", big(600, f"t{n}"), sql=f"SELECT * FROM refunds OFFSET {n}") for n in range(60)]
    text = ledger(*figures, *tables, tokens=1500)
    assert all(f'shop = {n}) -> {{"rows": [[{4100 + n}.5]]}}' in text for n in range(12))


def test_a_long_result_keeps_the_line_that_the_assistant_spoke_of():
    output = f"{big(900, 'a')}\nworker-17 restarted 212 times\n{big(900, 'b')}"
    assert "restarted 212 times" in ledger(ran("status", output), [assistant("It is worker-17.")], tokens=700)
    assert "restarted 212 times" not in ledger(ran("status", output), tokens=700)


def test_a_picture_in_a_result_is_said_to_be_gone():
    assert "#3 screenshot() -> [attachment left out]" in ledger(did("screenshot", [PICTURE]))


def test_a_look_up_gets_no_line():
    assert ledger(ran("echo 'foldline recall: fares'", "foldline recall: fares")) == ""


def test_only_the_latest_todo_list_stays():
    first, second = ([{"step": step, "status": "pending"}] for step in ("Sketch it", "Ship it"))
    text = ledger(did("frob_plan", plan=first), did("frob_plan", plan=second))
    assert "[pending] Ship it" in text and "Sketch it" not in text


def test_a_list_that_is_kept_item_by_item_is_put_together():
    text = ledger(
        did("TaskCreate", "Task #1 created", subject="Sketch it"),
        did("TaskCreate", "Task #2 created", subject="Ship it"),
        did("TaskUpdate", taskId="1", status="completed"),
    )
    assert text.endswith("[completed] Sketch it\n[pending] Ship it\n")


def test_what_must_not_be_done_twice_outlasts_lookups():
    lookups = (did("get_order", '{"status": "sent"}', order_id=f"#W{n:07}") for n in range(50))
    text = ledger(did("refund_order", "Refund R-77 issued", order_id="#W4417"), *lookups, tokens=300)
    assert "refund_order(order_id=#W4417) -> Refund R-77 issued" in text


def test_every_changed_file_is_named_where_descriptions_do_not_fit():
    edits = (did("edit", path=f"/home/me/shop/src/part{n}.py", old_str="x", new_str="y = 12345") for n in range(100))
    text = ledger(*edits)
    assert all(f"part{n}.py" in text for n in range(100))


def test_a_long_failure_keeps_its_cause():
    output = f"It failed due to these issues:\n{big(200)}\nE   ValueError: no such day\n{big(200, 'b')}\nExit code: 1"
    assert "ValueError: no such day" in ledger(ran("pytest", output), tokens=300)


def test_every_file_that_was_read_is_named_where_paths_do_not_fit():
    text = ledger(*(did("read", path=f"/home/me/shop/src/part{n}.py") for n in range(150)))
    assert all(f"part{n}.py" in text for n in range(150))


@pytest.mark.parametrize(
    ("record", "failed"),
    [
        ('{"status": "error", "message": "Over the limit"}', True),
        ('{"code": 409, "error": "already shipped"}', True),
        ('{"data": null, "errors": [{"message": "No such order"}]}', True),
        ('{"id": 7, "error": null, "errors": []}', False),
        ('{"id": 7, "last_attempt": {"error": "timeout"}}', False),
    ],
)
def test_a_record_says_whether_its_call_failed(record, failed):
    assert f"refund(order=7) -> {'FAILED: ' * failed}{record}" in ledger(did("refund", record, order=7))


def test_a_report_that_is_appended_to_a_file_that_was_read_is_told_by_itself():
    report = (
        "<system-reminder>\n<task-notification>The timeout comes from connect.</task-notification>\n</system-reminder>"
    )
    history = [user("Fix it."), *did("Read", f"{big(300)}\n\n{report}", file_path="a.py"), *tool_loop(30)]
    text = written(history, tokens=1000, agent="claude")
    assert "The timeout comes from connect." in section(text, "ledger").partition("arrived by itself")[2]


def test_each_edit_that_one_answer_wrote_is_shown_in_its_order():
    edits = [
        ("a.py", "RETRIES = 3", "RETRIES = 5"),
        ("b.py", "WAIT = 1", "WAIT = 9"),
        ("a.py", "RETRIES = 5", "RETRIES = 7"),
    ]
    blocks = [f"{path}\n```\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n```" for path, old, new in edits]
    ledger = section(
        written([user(), assistant("\n\n".join(blocks)), user("<tool_response>ok</tool_response>")]), "ledger"
    )
    assert [line for line in ledger.splitlines() if line.startswith(" + ")] == [f" + {new}" for _, _, new in edits]


def test_what_the_model_says_about_a_command_does_not_make_it_another_command():
    failed = did("terminal", "Exit code 1\nError: no route", command="./sync.sh", is_input="false", summary="Sync")
    again = did("terminal", command="./sync.sh", is_input="false", summary="Try once more")
    assert "#3 $ ./sync.sh -> FAILED (it worked later, at #5)" in ledger(failed, again)
