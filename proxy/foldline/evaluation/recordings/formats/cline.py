"""The tasks of Cline and of its fork Roo Code.

A task's `api_conversation_history.json` holds Anthropic messages, in which plain text may answer a call. Times and
usage are in `ui_messages.json` beside it.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from foldline.core.usage import Usage
from foldline.dialects import content, wire
from foldline.dialects.dialect import Json
from foldline.evaluation.recordings.files import JsonFile
from foldline.evaluation.recordings.recording import Client, LoggedTurn, Recording
from foldline.evaluation.recordings.transcript import Transcript, time_of

HISTORY = "api_conversation_history"

_RESULT = re.compile(r"\[.+\] Result:")
_MODEL = re.compile(r"<model>([^<\n]+)</model>")  # in what Roo Code says of its environment


def recognises(file: JsonFile) -> bool:
    first = file.objects[0] if file.objects else {}
    parts = wire.mappings(first.get("content")) if first.get("role") == "user" else []
    marked = any(wire.text(part.get("text")).startswith(("<task>", "<environment_details>")) for part in parts)
    return (marked or file.name == HISTORY) and all(row.get("role") in ("user", "assistant") for row in file.objects)


def read(file: JsonFile) -> Iterator[Recording]:
    rows, transcript, in_task = file.objects, Transcript(), file.name == HISTORY
    requests = _requests(rows, file.beside("ui_messages.json") if in_task else [])
    usages = _usages(requests)
    used = [use for about in file.beside("task_metadata.json") for use in wire.mappings(about.get("model_usage"))]
    model = wire.text(used[0].get("model_id")) if used else ""
    for n, row in enumerate(rows):
        request, text = requests.get(n, {}), content.text_of(row.get("content"))
        named = wire.mapping(row.get("modelInfo") or request.get("modelInfo")).get("modelId")
        model = wire.text(named) or "".join(_MODEL.findall(text.partition("<environment_details>")[2])[:1]) or model
        if row.get("isSummary"):
            transcript.compacted(text)
        elif row.get("role") == "assistant":
            turn = LoggedTurn(time_of(request.get("ts") or row.get("ts")), usages.get(n), model)
            transcript.blocks("assistant", row.get("content"), turn)
        elif row.get("role") == "user" and not row.get("isTruncationMarker"):
            blocks = wire.parts(row.get("content"))
            transcript.blocks("user", _with_results(blocks, len(transcript.open_calls)), LoggedTurn())
    yield transcript.recording((file.folder.name if in_task else "") or file.name, Client("cline"))


def _with_results(blocks: Sequence[Json], calls: int) -> list[Json]:
    """A text that announces a result, with the blocks after it, becomes the result of the next open call."""
    if any(block.get("type") == "tool_result" for block in blocks):
        return list(blocks)
    others, results = list[Json](), list[Json]()
    for block in blocks:
        if len(results) < calls and _RESULT.match(wire.text(block.get("text"))):
            results.append({"type": "tool_result", "content": []})
        (results[-1]["content"] if results else others).append(block)
    return results + others


def _requests(rows: Sequence[Json], shown: Sequence[Json]) -> dict[int, Json]:
    """The request behind each answer, by the answer's place among the rows."""
    requests = [row for row in shown if row.get("say") == "api_req_started" and _logged_usage(row) != Usage()]
    answers = [n for n, row in enumerate(rows) if row.get("role") == "assistant" and not row.get("isSummary")]
    if len(requests) == len(answers):
        return dict(zip(answers, requests, strict=True))
    if all(type(request.get("conversationHistoryIndex")) is int for request in requests):
        # Cline notes the last message before the one that it is about to send.
        return {request["conversationHistoryIndex"] + 2: request for request in requests}
    times = [wire.number(request.get("ts")) for request in requests]
    return {
        n: requests[earlier - 1] for n in answers if (earlier := bisect_right(times, wire.number(rows[n].get("ts"))))
    }


def _usages(requests: Mapping[int, Json]) -> dict[int, Usage]:
    """Some providers and versions count the cached tokens among those sent, and others do not."""
    logged = {n: _logged_usage(request) for n, request in requests.items()}
    if all(usage.input >= usage.cache_read + usage.cache_write for usage in logged.values()):
        return logged
    return {n: replace(usage, input=usage.input + usage.cache_read + usage.cache_write) for n, usage in logged.items()}


def _logged_usage(request: Json) -> Usage:
    figures = wire.decode(wire.text(request.get("text")).encode(errors="replace"))
    return Usage(*(wire.number(figures.get(name)) for name in ("tokensIn", "tokensOut", "cacheReads", "cacheWrites")))
