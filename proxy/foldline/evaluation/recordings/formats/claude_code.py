"""Claude Code's logs, from `~/.claude/projects`.

Each row names its parent, so the rows form trees: the conversation, and one for each sub-agent. A rewind starts a
branch, and the branch that was written last is read. One answer is a row for each of its blocks, and all of them repeat
its usage. Parallel calls and their results may hang beside the branch, so they are found by their ids.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from foldline.dialects import content, wire
from foldline.dialects.anthropic import messages
from foldline.dialects.dialect import Json
from foldline.evaluation.recordings.files import JsonFile
from foldline.evaluation.recordings.recording import Client, LoggedTurn, Recording
from foldline.evaluation.recordings.transcript import Transcript, time_of

CLIENT = Client("claude", reserve=32_000, logs_compactions=True)
UNLOGGED_TASK = "(a task that the log does not hold)"


def recognises(file: JsonFile) -> bool:
    return any(_is_message(row) and ("uuid" in row or "sessionId" in row) for row in file.objects)


def read(file: JsonFile) -> Iterator[Recording]:
    for tree, last_branch in _trees(file.objects):
        yield _recording(file.name, tree, last_branch)


def _is_message(row: Json) -> bool:
    return row.get("type") in ("user", "assistant") and isinstance(row.get("message"), dict)


def _trees(rows: Sequence[Json]) -> Iterator[tuple[list[Json], list[Json]]]:
    """The rows of each tree, and those of its last branch."""
    parents = _parents(rows)
    roots: dict[int, int] = {}
    trees = defaultdict[int, list[int]](list)
    for n, parent in parents.items():
        roots[n] = n if parent is None else roots[parent]
        trees[roots[n]].append(n)

    for tree in trees.values():
        last_branch = []
        at = next((n for n in reversed(tree) if rows[n].get("type") == "assistant"), None)
        while at is not None:
            last_branch.append(rows[at])
            at = parents[at]
        yield [rows[n] for n in tree], last_branch[::-1]


def _parents(rows: Sequence[Json]) -> dict[int, int | None]:
    """The number of each row's parent, or None for a root. A row that was written again is left out."""
    parents: dict[int, int | None] = {}
    by_uuid: dict[str, int] = {}
    latest_by_agent: dict[str, int] = {}
    for n, row in enumerate(rows):
        uuid = wire.text(row.get("uuid"))
        if uuid in by_uuid or not (uuid or _is_message(row)):
            continue
        agent = _agent(row)
        named_parent = by_uuid.get(wire.text(row.get("parentUuid") or row.get("logicalParentUuid")))
        if named_parent is not None and _agent(rows[named_parent]) == agent:
            parents[n] = named_parent
        elif row.get("parentUuid", "") is None and row.get("type") == "user" and not row.get("isCompactSummary"):
            parents[n] = None
        else:  # its parent is missing from the log, so it follows the row before it
            parents[n] = latest_by_agent.get(agent)
        by_uuid[uuid or f"row {n}"] = n
        latest_by_agent[agent] = n
    return parents


def _agent(row: Json) -> str:
    return f"sub-agent {row.get('agentId')}" if row.get("isSidechain") else "main"


def _recording(name: str, tree: Sequence[Json], branch: Sequence[Json]) -> Recording:
    answers, results = _answers(tree), _results(tree)
    transcript = Transcript()
    for row in branch:
        message = wire.mapping(row.get("message"))
        reminders = wire.mappings(row.get("rendered"))
        typed = _typed_during_work(row)
        if row.get("isCompactSummary"):
            transcript.compacted(content.text_of(message.get("content")))
        elif row.get("subtype") == "compact_boundary":
            transcript.compacted("")
        elif row.get("type") == "user":
            blocks = wire.parts(message.get("content"))
            transcript.say("user", [block for block in blocks if block.get("type") != "tool_result"])
        elif reminders:
            transcript.remind("\n\n".join(content.text_of(reminder.get("content")) for reminder in reminders))
        elif typed:
            transcript.say("user", typed)
        elif _answer_id(row) in answers:
            _add_answer(transcript, answers.pop(_answer_id(row)), results)
    return transcript.recording(name, CLIENT)


def _add_answer(transcript: Transcript, pieces: Sequence[Json], results: Mapping[str, Json]) -> None:
    turn = _turn(pieces)
    if not transcript.messages and turn.usage:
        transcript.say("user", UNLOGGED_TASK)  # some versions leave a sub-agent's task out of its log
    transcript.blocks("assistant", _blocks(pieces), turn)
    for call in list(transcript.open_calls):
        if call in results:
            transcript.result(call, results[call].get("content"))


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
    """By the id of the call."""
    results = {}
    for row in filter(_is_message, rows):
        for block in wire.parts(row["message"].get("content")):
            if block.get("type") == "tool_result":
                results[wire.text(block.get("tool_use_id"))] = block
    return results


def _blocks(pieces: Sequence[Json]) -> list[Json]:
    """Each once, since a row may have been written again."""
    blocks = {}
    for row in pieces:
        for block in wire.parts(row["message"].get("content")):
            blocks[wire.text(block.get("id") or block.get("text"))] = block
    return list(blocks.values())


def _turn(pieces: Sequence[Json]) -> LoggedTurn:
    first = pieces[0]
    reported = [messages.usage(row["message"]) for row in pieces]
    usages = [usage for usage in reported if usage and usage.input]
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
