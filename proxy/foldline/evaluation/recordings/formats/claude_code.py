"""Claude Code's logs, from `~/.claude/projects`.

Each row names its parent, so the rows form trees: the conversation, and one for each sub-agent. A rewind starts a
branch, and the branch that was written last is read. One answer is a row for each of its blocks, and all of them repeat
its usage. Parallel calls and their results may hang beside the branch, so they are found by their ids.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from foldline.dialects import content, wire
from foldline.dialects.anthropic import messages
from foldline.dialects.dialect import Json
from foldline.evaluation.recordings.files import JsonFile
from foldline.evaluation.recordings.recording import Client, LoggedTurn, Recording
from foldline.evaluation.recordings.transcript import Transcript, time_of

CLIENT = Client("claude", reserve=32_000)


def recognises(file: JsonFile) -> bool:
    return any(_is_message(row) and ("uuid" in row or "sessionId" in row) for row in file.objects)


def read(file: JsonFile) -> Iterator[Recording]:
    for tree, kept in _trees(file.objects):
        yield _recording(file.name, tree, kept)


def _is_message(row: Json) -> bool:
    return row.get("type") in ("user", "assistant") and isinstance(row.get("message"), dict)


def _trees(rows: Sequence[Json]) -> Iterator[tuple[list[Json], list[Json]]]:
    """The rows of each tree, and those of its last branch."""
    numbers: dict[str, int] = {}
    latest: dict[str, int] = {}  # for each agent
    parents: dict[int, int | None] = {}
    roots: dict[int, int] = {}
    trees = defaultdict[int, list[int]](list)
    for n, row in enumerate(rows):
        uuid = wire.text(row.get("uuid"))
        if uuid in numbers or not (uuid or _is_message(row)):
            continue
        agent, named = _agent(row), wire.text(row.get("parentUuid") or row.get("logicalParentUuid"))
        if named in numbers and _agent(rows[numbers[named]]) == agent:
            parent = numbers.get(named)
        else:  # a root, or else its parent is missing and it follows the row before it
            starts = row.get("parentUuid", "") is None and row.get("type") == "user" and not row.get("isCompactSummary")
            parent = None if starts else latest.get(agent)
        parents[n], roots[n] = parent, n if parent is None else roots[parent]
        numbers[uuid or f"row {n}"] = latest[agent] = n
        trees[roots[n]].append(n)
    for tree in trees.values():
        at, kept = next((n for n in reversed(tree) if rows[n].get("type") == "assistant"), None), []
        while at is not None:
            kept.append(rows[at])
            at = parents[at]
        yield [rows[n] for n in tree], kept[::-1]


def _agent(row: Json) -> str:
    return f"sub-agent {row.get('agentId')}" if row.get("isSidechain") else "main"


def _recording(name: str, tree: Sequence[Json], kept: Sequence[Json]) -> Recording:
    answers, results = _answers(tree), _results(tree)
    transcript = Transcript()
    for row in kept:
        message, typed = wire.mapping(row.get("message")), _typed_during_work(row)
        if row.get("isCompactSummary"):
            transcript.compacted(content.text_of(message.get("content")))
        elif row.get("subtype") == "compact_boundary":
            transcript.compacted("")
        elif row.get("type") == "user":
            transcript.say("user", [b for b in wire.parts(message.get("content")) if b.get("type") != "tool_result"])
        elif reminders := wire.mappings(row.get("rendered")):
            transcript.remind("\n\n".join(content.text_of(reminder.get("content")) for reminder in reminders))
        elif typed:
            transcript.say("user", typed)
        elif pieces := answers.pop(_answer_id(row), None):
            transcript.blocks("assistant", _blocks(pieces), _turn(pieces))
            for call in [call for call in transcript.open_calls if call in results]:
                transcript.result(call, results[call].get("content"))
    return transcript.recording(name, CLIENT)


def _answers(rows: Sequence[Json]) -> dict[str, list[Json]]:
    """The rows of each answer that came from a model. Claude Code also logs its own errors as answers."""
    answers = defaultdict[str, list[Json]](list)
    for row in filter(_is_message, rows):
        own = row.get("isApiErrorMessage") or row["message"].get("model") == "<synthetic>"
        if row["type"] == "assistant" and not own:
            answers[_answer_id(row)].append(row)
    return answers


def _answer_id(row: Json) -> str:
    return wire.text(wire.mapping(row.get("message")).get("id") or row.get("uuid")) or str(id(row))


def _results(rows: Sequence[Json]) -> dict[str, Json]:
    blocks = (block for row in filter(_is_message, rows) for block in wire.parts(row["message"].get("content")))
    return {wire.text(block.get("tool_use_id")): block for block in blocks if block.get("type") == "tool_result"}


def _blocks(pieces: Sequence[Json]) -> list[Json]:
    """Each once, since a row may have been written again."""
    blocks = (block for row in pieces for block in wire.parts(row["message"].get("content")))
    return list({wire.text(block.get("id") or block.get("text")): block for block in blocks}.values())


def _turn(pieces: Sequence[Json]) -> LoggedTurn:
    first = pieces[0]
    usages = [usage for row in pieces if (usage := messages.usage(row["message"])) and usage.input]
    return LoggedTurn(
        time_of(first.get("timestamp")),
        max(usages, key=lambda usage: usage.output, default=None),
        wire.text(first["message"].get("model")),
        f"{_answer_id(first)} {first.get('timestamp')}",
    )


def _typed_during_work(row: Json) -> object:
    """For older logs, which do not hold the reminder that carried it."""
    queued = wire.mapping(row.get("attachment"))
    by_person = wire.mapping(queued.get("origin")).get("kind", "human") == "human"
    is_prompt = queued.get("type") == "queued_command" and queued.get("commandMode", "prompt") == "prompt"
    return queued.get("prompt") if is_prompt and by_person else None
