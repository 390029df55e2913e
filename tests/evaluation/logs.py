"""Small made-up logs, in the shapes that their programs write."""

import json
from datetime import UTC, datetime

from foldline.evaluation.recordings.recording import text_of
from foldline.evaluation.recordings.search import ReadProblem, find_recordings

START = 1_800_000_000


def lines(values, end="\n"):
    return "".join(json.dumps(value) + end for value in values)


def iso(seconds):
    return datetime.fromtimestamp(START + seconds, UTC).isoformat().replace("+00:00", "Z")


def found_in(*paths):
    """The recordings, and the problems."""
    found = list(find_recordings(paths))
    return [f for f in found if not isinstance(f, ReadProblem)], [f for f in found if isinstance(f, ReadProblem)]


def read(folder, data, name="log.json"):
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    recordings, problems = found_in(folder / name)
    assert not problems
    return recordings


def outline(recording):
    """Each message as `role: text`, with the names of its calls."""
    return [
        " ".join(filter(None, [f"{m['role']}:", text_of(m), *(c["function"]["name"] for c in m.get("tool_calls", []))]))
        for m in recording.messages
    ]


def use(id, name="Read", **input):
    return {"type": "tool_use", "id": id, "name": name, "input": input}


def text(words):
    return {"type": "text", "text": words}


class ClaudeCodeLog:
    """Each method adds rows below the latest one, or below `parentUuid`, and gives the last one's uuid."""

    def __init__(self, session="s", **common):
        self.rows, self.seconds, self._common = [], 0, {"sessionId": session, "isSidechain": False} | common

    def row(self, type, **fields):
        uuid, parent = f"{self._common['sessionId']}-{len(self.rows)}", self.rows[-1]["uuid"] if self.rows else None
        row = {"parentUuid": parent, "type": type, "uuid": uuid, "timestamp": iso(self.seconds)}
        self.rows.append(row | self._common | fields)
        return uuid

    def user(self, content, **fields):
        return self.row("user", message={"role": "user", "content": content}, **fields)

    def result(self, id, content, **fields):
        return self.user([{"type": "tool_result", "tool_use_id": id, "content": content}], **fields)

    def answer(self, *blocks, prompt=100, cached=0, hour=False, model="claude-sonnet-4-5", **fields):
        usage = {"input_tokens": 0, "cache_read_input_tokens": cached, "cache_creation_input_tokens": prompt - cached}
        usage["cache_creation"] = {"ephemeral_1h_input_tokens": (prompt - cached) * hour}
        message = {"id": f"msg-{self._common['sessionId']}-{len(self.rows)}", "role": "assistant", "model": model}
        for n, block in enumerate(blocks, 1):
            streamed = {"content": [block], "usage": usage | {"output_tokens": 10 * n}}
            uuid, fields = self.row("assistant", message=message | streamed, **fields), {}
        return uuid

    def compact(self, summary):
        self.row("system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=self.rows[-1]["uuid"])
        return self.user(summary, isCompactSummary=True)

    def __str__(self):
        return lines([{"type": "file-history-snapshot", "snapshot": {}}, *self.rows])
