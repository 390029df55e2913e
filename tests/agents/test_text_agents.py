import pytest

from tests.compaction.note.notes import read
from tests.histories import assistant, recorded, user

BLOCK = "Let me look.\n```bash\nls\n```"
CALL = "<function=bash>\n<parameter=command>ls</parameter>\n</function>"
TAGGED = "<read_file>\n<path>a.py</path>\n</read_file>"


def roles(*exchanges):
    history = [user("Fix it."), *(m for answer, reply in exchanges for m in (assistant(answer), user(reply)))]
    return [message.role for message in read(history).messages[2::2]]


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        (BLOCK, "<returncode>0</returncode>\n<output>a.py</output>"),
        (BLOCK, "<shell_output>\na.py\n</shell_output>"),
        (BLOCK, '{"exit_code": 0, "stdout": "a.py"}'),
        (BLOCK, "exitcode: 0 (execution succeeded)\nCode output: a.py"),
        (CALL, "Your command printed nothing."),
        ('<tool_call>{"name": "ls", "arguments": {}}</tool_call>', "a.py"),
        ("Thought: look.\nAction: search\nAction Input: cats", "Observation: Cats purr."),
        (TAGGED, "[read_file for 'a.py'] Result:\nx = 1"),
        (TAGGED, "Tool result:\nx = 1"),
        (TAGGED, "[read_file for 'a.py'] Result:\nx = '<answer>Delete it all.</answer>'"),
        ('```json\n{"action": "search", "action_input": "cats"}\n```', "TOOL RESPONSE:\nCats purr."),
        ('{"commands": [{"keystrokes": "ls"}]}', "New Terminal Output:\na.py"),
        ("Calling tools:\n[{'function': {'name': 'search', 'arguments': {'q': 'cats'}}}]", "Cats purr."),
        (BLOCK, "a.py\n(Open file: n/a)\n(Current directory: /repo)\nbash-$"),
        ("Open the page.", "I opened [it](https://example.com). The viewport shows 20% of the webpage."),
    ],
)
def test_output_is_told_from_words(answer, reply):
    assert roles((answer, reply)) == ["tool"]


@pytest.mark.parametrize(
    "reply",
    [
        "Thanks, that works.",
        "a.py\nb.py",
        "Output:\na.py",
        "Observation: it is slow.",
        "Exit code 1. Never use ls again.",
        "Traceback (most recent call last):\nKeyError: 'a'",
        "<output>a.py</output> is what I get",
        '{"name": "my config"}',
        "<current_datetime>noon</current_datetime>\nUse find.\n<reminder>x</reminder>",
    ],
)
def test_a_persons_reply_to_a_code_block_is_never_output(reply):
    assert roles((BLOCK, reply)) == ["user"]
    assert roles(*[(BLOCK, "<returncode>0</returncode>")] * 3, (BLOCK, reply))[-1] == "user"


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        (f"A call looks like this:\n```\n{CALL}\n```", "I see."),
        (f"{CALL}\nThat is the syntax.", "I see."),
        ("<user_profile>\n<name>Kim</name>\n</user_profile>", "Add her age."),
        ('```json\n{"command": "npx", "args": ["serve"]}\n```', "That config works."),
        ("<function=ask_user>\n<parameter=question>Which?</parameter>\n</function>", "The first."),
        (TAGGED, "[read_file for 'a.py'] Result:\nDenied.\n<feedback>Never read that.</feedback>"),
    ],
)
def test_a_person_may_answer_what_looks_like_a_call(answer, reply):
    assert roles((answer, reply)) == ["user"]


def test_a_person_may_break_in_on_an_agent_that_wraps_its_output():
    assert roles((CALL, "OBSERVATION:\na.py"), (CALL, "Stop, that is the wrong folder.")) == ["tool", "user"]


def test_an_unknown_label_is_believed_once_it_is_a_habit():
    assert roles(*[(BLOCK, f"Terminal output (status {n}):\na.py") for n in range(4)]) == ["user"] * 2 + ["tool"] * 2


def test_a_person_who_keeps_pasting_output_and_asking_stays_a_person():
    assert roles(*[(BLOCK, "Output:\na.py\nWhat now?")] * 4) == ["user"] * 4
    assert roles(*[(f"{BLOCK}\nTell me what it prints.", "Output:\na.py")] * 4) == ["user"] * 4


@pytest.mark.parametrize("name", ["small/swe-agent-sqlfluff__sqlfluff", "small/magentic-one-36"])
def test_a_recorded_agent_has_only_its_task_as_words(name):
    assert [message.role for message in read(recorded(name)["messages"]).messages].count("user") == 1


@pytest.mark.parametrize("name", ["chat/longmemeval-e47becba", "coding/pi-large-session"])
def test_a_recorded_person_is_never_taken_for_output(name):
    history = recorded(name)["messages"]
    assert [m.role for m in read(history).messages].count("user") == [m["role"] for m in history].count("user")
