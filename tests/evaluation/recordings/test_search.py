import gzip
import io
import json
import os
import zipfile

from foldline.evaluation.recordings import files
from tests.evaluation.logs import ClaudeCodeLog, found_in, text
from tests.histories import assistant, user

CHAT = json.dumps([user("Hello."), assistant()])
UNRELATED = {
    "notes.md": CHAT,
    "empty.jsonl": "",
    "tsconfig.json": "{ // a comment\n}",
    "todos/a.json": '[{"content": "Fix it", "status": "pending"}]',
    "users.json": '[{"role": "user", "name": "A"}]',
    "index.json": '{"mapping": {"a": 1}, "messages": 3, "conversations": ["a"]}',
    "summaries.jsonl": '{"type": "summary", "summary": "A title", "leafUuid": "u"}',
    "node_modules/a/fixture.json": CHAT,
    "utf16.json": '{"a": 1}'.encode("utf-16"),
}


def write(folder, contents):
    for age, (name, data) in enumerate(contents.items()):
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        os.utime(path, (0, 10**9 - age))


def zipped(contents):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return data.getvalue()


def test_a_folder_gives_its_conversations_newest_first_and_nothing_else(tmp_path):
    write(
        tmp_path, {"b/c/new.jsonl.gz": gzip.compress(CHAT.encode()), **UNRELATED, "a/new.json": CHAT, "old.json": CHAT}
    )
    recordings, problems = found_in(tmp_path)
    assert ([recording.name for recording in recordings], problems) == (["new", "new (2)", "old"], [])


def test_an_export_is_read_as_it_is_downloaded(tmp_path):
    inner = zipped({"conversations-000.json": CHAT, "__MACOSX/._conversations.json": b"\xff"})
    write(tmp_path, {"export.zip": zipped({**UNRELATED, "data/chats.zip": inner, "data/more.json": CHAT})})
    recordings, problems = found_in(tmp_path / "export.zip")
    assert ([recording.name for recording in recordings], problems) == (["conversations-000", "more"], [])


def test_what_cannot_be_read_is_named_and_the_rest_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGEST", 1 << 20)
    large = gzip.compress(b" " * (2 << 20))
    write(tmp_path, {"cut.json": CHAT[:-9], "cut.zip": zipped(UNRELATED)[:-30], "large.json.gz": large, "a.json": CHAT})
    [_], problems = found_in(tmp_path)
    causes = ("cut.json:1:", "cut.zip: it cannot be unpacked", "large.json.gz: it holds more than 1 MB")
    assert all(cause in problem.text for cause, problem in zip(causes, problems, strict=True))


def test_a_folder_without_conversations_says_so(tmp_path):
    write(tmp_path, UNRELATED)
    assert [problem.text for problem in found_in(tmp_path)[1]] == [f"{tmp_path}: it holds no conversation"]


def test_turns_that_a_resumed_session_repeats_are_billed_once(tmp_path):
    log = ClaudeCodeLog()
    log.user("One.")
    log.answer(text("Yes."))
    first = str(log)
    log.user("Two.")
    log.answer(text("Yes."))
    write(tmp_path, {"first.jsonl": first, "resumed.jsonl": str(log), "copy.jsonl": first})
    copied = [[turn.copied for turn in recording.logged.values()] for recording in found_in(tmp_path)[0]]
    assert copied == [[False], [True, False]]
