import pytest

from tests.compaction.note.notes import did, ran, section, written
from tests.histories import user


def ledger(*steps, tokens=4000):
    return section(written([user("Fix it."), *(m for step in steps for m in step)], tokens=tokens), "ledger")


def test_a_change_is_described_in_a_few_words():
    text = ledger(
        did("edit", path="a.py", old_str="pass", new_str="def parse_row(row):\n    return row"),
        did("edit", path="b.py", old_str="RETRIES = 3", new_str="# More patience.\nRETRIES = 5"),
        did("read", path="c.py"),
    )
    assert "modified a.py: added parse_row\n" in text
    assert "modified b.py: wrote `RETRIES = 5`\n" in text
    assert "Files read:\nc.py\n" in text


def test_a_command_is_listed_once_with_its_latest_outcome():
    text = ledger(
        ran("make", "Exit code 2\nmain.c:3:1: error: no semicolon"), ran("make lint", "Exit code 1"), ran("make")
    )
    assert "$ make lint -> FAILED\n$ make -> ok\n" in text
    assert "$ make -> main.c:3:1: error: no semicolon (succeeded later)" in text


def test_the_first_error_and_the_latest_stay():
    text = ledger(*(ran("pytest", f"Traceback (most recent call last):\n  x\nKeyError: 'k{n}'") for n in range(30)))
    assert [n for n in range(30) if f"'k{n}'" in text] == [0, *range(22, 30)]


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
    assert "refund_order(order_id=#W4417) -> ok: Refund R-77 issued" in text


def test_every_changed_file_is_named_where_descriptions_do_not_fit():
    edits = (did("edit", path=f"/home/me/shop/src/part{n}.py", old_str="x", new_str="y = 12345") for n in range(100))
    text = ledger(*edits)
    assert all(f"part{n}.py" in text for n in range(100))


def test_an_error_is_its_cause_and_not_the_line_that_says_a_test_failed():
    output = "test_a.py::test_day FAILED\n>   renew()\nE   ValueError: day is out of range\nExit code: 1"
    assert "$ pytest -> E ValueError: day is out of range\n" in ledger(ran("pytest", output))


def test_every_file_that_was_read_is_named_where_paths_do_not_fit():
    text = ledger(*(did("read", path=f"/home/me/shop/src/part{n}.py") for n in range(150)))
    assert all(f"part{n}.py" in text for n in range(150))


@pytest.mark.parametrize(
    ("record", "outcome"),
    [
        ('{"status": "error", "message": "Over the limit"}', "FAILED"),
        ('{"code": 409, "error": "already shipped"}', "FAILED"),
        ('{"data": null, "errors": [{"message": "No such order"}]}', "FAILED"),
        ('{"id": 7, "error": null, "errors": []}', "ok"),
        ('{"id": 7, "last_attempt": {"error": "timeout"}}', "ok"),
    ],
)
def test_a_record_says_whether_its_call_failed(record, outcome):
    assert f"refund(order=7) -> {outcome}" in ledger(did("refund", record, order=7))
