import gzip
import json

import pytest

from foldline.errors import InputError
from foldline.evaluation.recordings import read_recordings
from tests.histories import assistant, calls, result, system, turns, user

HISTORY = [system(), user("Half an emoji \ud83d, and a line\u2028break."), calls("read"), result(), assistant(), user()]
OTHER = [user("Something else."), assistant()]


def lines(values, end="\n"):
    return "".join(json.dumps(value) + end for value in values)


def read(tmp_path, data):
    (tmp_path / "log.json").write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_recordings(tmp_path / "log.json")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "text",
    [
        pytest.param(json.dumps(HISTORY, indent=2), id="array"),
        pytest.param("\ufeff" + json.dumps({"model": "m", "messages": HISTORY}), id="request"),
        pytest.param(json.dumps({"id": "x", "tools": [], "messages": HISTORY, "truth": {}}), id="corpus"),
        pytest.param(lines(HISTORY, "\r\n\r\n"), id="a message on each line"),
        pytest.param(lines({"messages": turn} for turn in turns(HISTORY)), id="a log of requests"),
        pytest.param(json.dumps([{"messages": turn} for turn in turns(HISTORY)[::-1]]), id="an array of requests"),
        pytest.param(lines([[system("It is noon."), *HISTORY[1:4]], HISTORY]), id="a clock in the system prompt"),
    ],
)
def test_every_form_gives_the_same_conversation(tmp_path, text, pack):
    [recording] = read(tmp_path, pack(text.encode()))
    assert (recording.name, recording.messages, recording.turns()) == ("log", HISTORY, [2, 4, 6])


def test_interleaved_conversations_are_told_apart(tmp_path):
    found = read(tmp_path, lines([HISTORY[:2], {"messages": OTHER, "max_tokens": 9, "stream": True}, HISTORY]))
    assert [(r.name, r.messages, r.fields) for r in found] == [
        ("log #1", OTHER, {"max_tokens": 9}),
        ("log #2", HISTORY, {}),
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "holds no conversation"),
        (lines([OTHER]) + '[{"role": }]', r"log.json:2:11: not JSON"),
        (lines([OTHER, OTHER, {"input": []}]), r"log.json:3: expected an array of messages"),
        (lines([[user(), {"role": "human", "content": "x"}]]), r"log.json:1: messages\[1\]: .*'role'"),
        (lines([[{"role": "user", "text": "x"}]]), "no 'content'"),
        (lines([[user(5)]]), "'content' must be"),
        (lines([[user([{"type": "tool_result"}])]]), "Anthropic"),
        (lines([[assistant()]]), "no message that a model would answer"),
        (lines([[user("/context stats")]]), "no message that a model would answer"),
        (lines([[user(), assistant(), user("/context clear")]]), "split it"),
        ('[{"role": "user", "content": "x", "deep": ' + "[" * 300 + "]" * 300 + "}]", "would refuse it"),
        ("[" * 100_000, "nested too deeply"),
        (gzip.compress(b"[]")[:-5], "damaged gzip"),
        ("[]".encode("utf-16"), "not UTF-8"),
    ],
    ids=range(14),
)
def test_an_unreadable_file_is_refused_with_the_place_and_the_cause(tmp_path, data, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, data)
