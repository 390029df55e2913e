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
        "<execute_bash>\necho y >> a.py\n</execute_bash>",
    ],
)
def test_a_call_that_is_written_as_text_counts(answer):
    assert touched([assistant(answer), user("<observation>ok</observation>")]) == [("modified", "a.py")]


def test_code_that_is_only_suggested_to_a_person_does_nothing():
    assert touched([assistant("You could run:\n```bash\nrm a.py\n```"), user("No, keep it.")]) == []
