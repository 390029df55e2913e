import json

import pytest

from foldline.core.usage import Usage
from tests.evaluation.logs import START, found_in, outline, text, use
from tests.histories import assistant, user

TASK = user([text("<task>Write it.</task>"), text("<environment_details><model>m</model></environment_details>")])
HISTORY = [
    TASK,
    assistant([use("a", "write_to_file"), use("b", "read_file")]),
    user([text("[write_to_file for 'a'] Result:"), text("Saved."), text("[read_file for 'b'] Result:\nB")]),
    assistant([text("Done.")]),
]


def request(seconds, sent, read=0, **fields):
    figures = {"request": "…", "tokensIn": sent, "tokensOut": 7, "cacheWrites": 50, "cacheReads": read}
    return {"ts": (START + seconds) * 1000, "say": "api_req_started", "text": json.dumps(figures)} | fields


def task(folder, history, shown):
    (folder := folder / "1700").mkdir()
    (folder / "api_conversation_history.json").write_text(json.dumps(history))
    (folder / "ui_messages.json").write_text(json.dumps(shown))
    [recording], problems = found_in(folder.parent)
    assert not problems
    return recording


def test_plain_text_that_answers_a_call_is_its_result(tmp_path):
    recording = task(tmp_path, HISTORY, [])
    assert outline(recording)[2:4] == [
        "tool: [write_to_file for 'a'] Result:\nSaved.",
        "tool: [read_file for 'b'] Result:\nB",
    ]
    assert (recording.name, recording.model) == ("1700", "m")


@pytest.mark.parametrize(
    "shown",
    [
        pytest.param([request(0, 10), request(9, 10, 60)], id="one for each answer"),
        pytest.param([request(0, 60), request(5, 999), request(9, 120, 60)], id="Roo Code, with a retry"),
        pytest.param(
            [request(*each, conversationHistoryIndex=n) for *each, n in ((0, 10, -1), (5, 999, 1), (9, 10, 60, 1))],
            id="Cline, with a retry",
        ),
    ],
)
def test_times_and_usage_come_from_the_file_beside_it(tmp_path, shown):
    recording = task(tmp_path, [row | {"ts": (START + 4 * n) * 1000} for n, row in enumerate(HISTORY)], shown)
    logged = [(turn.time - START, turn.usage) for turn in recording.logged.values()]
    assert logged == [(0, Usage(60, 7, 0, 50)), (9, Usage(120, 7, 60, 50))]


def test_roo_codes_own_summaries_and_markers_are_no_messages(tmp_path):
    own = [assistant("So far.") | {"isSummary": True}, user("[Sliding window]") | {"isTruncationMarker": True}]
    recording = task(tmp_path, [*HISTORY[:3], *own, HISTORY[3]], [])
    assert (outline(recording)[4:], recording.logged[4].summary) == (["assistant: Done."], "So far.")


def test_a_message_with_an_unknown_role_is_named_and_not_dropped(tmp_path):
    (tmp_path / "task.json").write_text(json.dumps([TASK, assistant("Done.") | {"role": "robot"}]))
    [problem] = found_in(tmp_path / "task.json")[1]
    assert "messages[1]: expected an object whose 'role'" in problem.text


@pytest.mark.parametrize("prompts", [(10, 20), (1000, 1520)], ids=["beside the cached", "with the cached"])
def test_usage_inside_a_newer_history_is_read(tmp_path, prompts):
    history = list(HISTORY)
    for place, prompt, cached in zip((1, 3), prompts, (990, 1500), strict=True):
        history[place] = history[place] | {"metrics": {"tokens": {"prompt": prompt, "completion": 7, "cached": cached}}}
    usages = [turn.usage for turn in task(tmp_path, history, []).logged.values()]
    assert usages == [Usage(1000, 7, 0, 990), Usage(1520, 7, 1000, 500)]
