import pytest

from tests.compaction.note.notes import touched
from tests.histories import assistant, user


@pytest.mark.parametrize(
    "answer",
    [
        "I saw:\n```\nrm b.py\n```\nSo:\n```bash\nsed -i s/x/y/ a.py\n```",
        "```python\nwith open('a.py', 'a') as f:\n    f.write('y')\n```",
        "a.py\n```python\n<<<<<<< SEARCH\nx\n=======\ny\n>>>>>>> REPLACE\n```",
        "<function=editor>\n<parameter=path>a.py</parameter>\n<parameter=new_str>y</parameter>\n</function>",
        '<tool_call>\n{"name": "edit", "arguments": {"path": "a.py", "old": "x", "new": "y"}}\n</tool_call>',
        'Thought: fix it.\nAction: edit\nAction Input: {"path": "a.py", "old": "x", "new": "y"}',
        "<replace_in_file>\n<path>a.py</path>\n<diff>\n------- SEARCH\nx\n=======\ny\n</diff>\n</replace_in_file>",
        "<apply_diff><args>\n<file>\n<path>a.py</path>\n<diff>y</diff>\n</file>\n</args></apply_diff>",
        '{"thought": "Fix it.", "tool": "edit", "args": {"path": "a.py", "old": "x", "new": "y"}}',
        '{"plan": "Fix it.", "commands": [{"keystrokes": "echo y >> a.py\\n"}]}',
        "Calling tools:\n" + str([{"function": {"name": "edit", "arguments": {"path": "a.py", "new": "it's\n"}}}]),
        "Calling tools:\n" + str([{"function": {"name": "python", "arguments": "open('a.py', \"a\").write('y')"}}]),
        "```\nstr_replace_editor insert a.py --new_str y\n```",
        "<execute_bash>\necho y >> a.py\n</execute_bash>",
    ],
)
def test_a_call_that_is_written_as_text_counts(answer):
    assert touched([assistant(answer), user("<observation>ok</observation>")]) == [("modified", "a.py")]


def test_code_that_is_only_suggested_to_a_person_does_nothing():
    assert touched([assistant("You could run:\n```bash\nrm a.py\n```"), user("No, keep it.")]) == []


@pytest.mark.parametrize(
    ("reply", "touches"), [("Now the docs.", [("modified", "a.py")]), ("# 1 SEARCH/REPLACE block failed to match!", [])]
)
def test_an_edit_that_is_applied_without_a_word_counts(reply, touches):
    answer = "a.py\n````python\n<<<<<<< SEARCH\nx\n=======\ny\n>>>>>>> REPLACE\n````"
    assert touched([assistant(answer), user(reply)]) == touches
