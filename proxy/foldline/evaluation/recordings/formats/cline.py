"""The tasks of Cline and of its fork Roo Code.

A task's `api_conversation_history.json` holds Anthropic messages, in which plain text may answer a call. Times and
usage are in `ui_messages.json` beside it. Newer versions of Cline also write the usage into the history itself.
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
    rows = file.objects
    in_task_folder = file.name == HISTORY
    requests = _requests(rows, file.beside("ui_messages.json") if in_task_folder else [])
    usages = _usages_in_history(rows) | _usages_of(requests)
    model = _first_model(file)

    transcript = Transcript()
    for n, row in enumerate(rows):
        request = requests.get(n, {})
        model = _model_named_in(row, request) or model
        if row.get("isSummary"):
            transcript.compacted(content.text_of(row.get("content")))
        elif row.get("role") == "assistant":
            turn = LoggedTurn(time_of(request.get("ts") or row.get("ts")), usages.get(n), model)
            transcript.blocks("assistant", row.get("content"), turn)
        elif row.get("role") == "user" and not row.get("isTruncationMarker"):
            blocks = wire.parts(row.get("content"))
            transcript.blocks("user", _with_results(blocks, len(transcript.open_calls)), LoggedTurn())
    task_name = file.folder.name if in_task_folder else ""
    yield transcript.recording(task_name or file.name, Client("cline"))


def _first_model(file: JsonFile) -> str:
    for metadata in file.beside("task_metadata.json"):
        for use in wire.mappings(metadata.get("model_usage")):
            return wire.text(use.get("model_id"))
    return ""


def _model_named_in(row: Json, request: Json) -> str:
    named = wire.text(wire.mapping(row.get("modelInfo") or request.get("modelInfo")).get("modelId"))
    environment = content.text_of(row.get("content")).partition("<environment_details>")[2]
    mentioned = _MODEL.search(environment)
    return named or (mentioned[1] if mentioned else "")


def _with_results(blocks: Sequence[Json], open_calls: int) -> list[Json]:
    """A text that announces a result, with the blocks after it, becomes the result of the next open call."""
    if any(block.get("type") == "tool_result" for block in blocks):
        return list(blocks)
    results: list[Json] = []
    others = []
    for block in blocks:
        if len(results) < open_calls and _RESULT.match(wire.text(block.get("text"))):
            results.append({"type": "tool_result", "content": []})
        if results:
            results[-1]["content"].append(block)
        else:
            others.append(block)
    return results + others


def _requests(rows: Sequence[Json], ui_rows: Sequence[Json]) -> dict[int, Json]:
    """The request behind each answer, by the answer's place among the rows."""
    requests = [row for row in ui_rows if row.get("say") == "api_req_started" and _logged_usage(row) != Usage()]
    answers = [n for n, row in enumerate(rows) if row.get("role") == "assistant" and not row.get("isSummary")]
    if len(requests) == len(answers):
        return dict(zip(answers, requests, strict=True))
    if all(type(request.get("conversationHistoryIndex")) is int for request in requests):
        # Cline notes the last message before the one that it is about to send.
        return {request["conversationHistoryIndex"] + 2: request for request in requests}

    times = [wire.number(request.get("ts")) for request in requests]
    by_answer = {}
    for answer in answers:
        earlier_requests = bisect_right(times, wire.number(rows[answer].get("ts")))
        if earlier_requests:
            by_answer[answer] = requests[earlier_requests - 1]
    return by_answer


def _usages_of(requests: Mapping[int, Json]) -> dict[int, Usage]:
    return _with_cached_in_the_input({n: _logged_usage(request) for n, request in requests.items()})


def _usages_in_history(rows: Sequence[Json]) -> dict[int, Usage]:
    """These give one figure for reads and writes. As much as the previous prompt held is taken to have been read."""
    logged = {}
    for n, row in enumerate(rows):
        tokens = wire.mapping(wire.mapping(row.get("metrics")).get("tokens"))
        prompt, output, cached = (wire.number(tokens.get(name)) for name in ("prompt", "completion", "cached"))
        if prompt or cached:
            logged[n] = Usage(prompt, output, cache_read=cached)

    usages = {}
    previous_prompt = 0
    for n, usage in _with_cached_in_the_input(logged).items():
        read = min(usage.cache_read, previous_prompt)
        usages[n] = replace(usage, cache_read=read, cache_write=usage.cache_read - read)
        previous_prompt = usage.input
    return usages


def _with_cached_in_the_input(logged: dict[int, Usage]) -> dict[int, Usage]:
    """Some providers and versions count the cached tokens among those sent, and others do not."""
    if all(usage.input >= usage.cache_read + usage.cache_write for usage in logged.values()):
        return logged
    return {n: replace(usage, input=usage.input + usage.cache_read + usage.cache_write) for n, usage in logged.items()}


def _logged_usage(request: Json) -> Usage:
    figures = wire.decode(wire.text(request.get("text")).encode(errors="replace"))
    return Usage(*(wire.number(figures.get(name)) for name in ("tokensIn", "tokensOut", "cacheReads", "cacheWrites")))
