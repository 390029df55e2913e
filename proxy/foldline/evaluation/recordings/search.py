"""Finds the conversations under some paths, and tells what it had to leave out.

A file that is named must hold a conversation. In a folder or an archive, a file that holds none is passed over. One
that cannot be read never stops the others.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from foldline.core.errors import InputError, Refusal
from foldline.dialects.content import command_in
from foldline.evaluation.recordings.files import MOST_FAULTS, JsonFile, Location, files_in, members_of, read_json
from foldline.evaluation.recordings.formats import FORMATS, REQUESTS
from foldline.evaluation.recordings.recording import Recording, text_of

DEEPEST_ARCHIVE = 2  # an export may be a zip of zips

_LIKE_A_LOG = re.compile(rb'"(role|parentUuid|session_meta|mapping|chat_messages|conversations)"\s*[:,]')


class ReadProblem(NamedTuple):
    text: str
    unread: bool = True  # a whole file or conversation is missing from the results, and not only a line


def find_recordings(paths: Iterable[Path]) -> Iterator[Recording | ReadProblem]:
    """Each has a name of its own. A resumed or forked session repeats another's turns, and those are marked."""
    names = Counter[str]()
    turn_ids: set[str] = set()
    for path in dict.fromkeys(paths):
        empty = True
        for found in _under(path, named=True):
            empty = False
            if isinstance(found, ReadProblem):
                yield found
                continue
            recording = _with_copies_marked(found, turn_ids)
            if recording:
                names[found.name] += 1
                number = f" ({names[found.name]})" if names[found.name] > 1 else ""
                yield replace(recording, name=found.name + number)
        if empty:
            yield ReadProblem(f"{path}: it holds no conversation")


def _under(path: Location, *, named: bool = False, archives: int = 0) -> Iterator[Recording | ReadProblem]:
    try:
        if isinstance(path, Path) and path.is_dir():
            for file in files_in(path):
                yield from _under(file)
        elif not path.name.lower().endswith(".zip"):
            yield from _in_file(read_json(path), named=named)
        elif archives < DEEPEST_ARCHIVE:
            with members_of(path) as members:
                for member in members:
                    yield from _under(member, archives=archives + 1)
    except InputError as error:
        yield ReadProblem(str(error))


def _in_file(file: JsonFile, *, named: bool) -> Iterator[Recording | ReadProblem]:
    format = next((format for format in FORMATS if format.recognises(file)), None)
    if not (format or named or (file.faults and _LIKE_A_LOG.search(file.start))):
        return
    format = format or REQUESTS  # whose errors say what was expected
    if file.faults and (not format.appended or len(file.faults) == MOST_FAULTS):
        raise InputError(file.faults[0])
    for cut_line in file.faults:
        yield ReadProblem(f"{cut_line}; that line is left out", unread=False)

    recordings = [recording for recording in format.read(file) if _is_a_conversation(recording)]
    several_untitled = sum(recording.name == file.name for recording in recordings) > 1
    for n, recording in enumerate(recordings, 1):
        name = f"{file.name} #{n}" if several_untitled and recording.name == file.name else recording.name
        fault = _fault(recording)
        if fault:
            place = f"{file.path}: {name}" if len(recordings) > 1 else file.path
            yield ReadProblem(f"{place}: {fault}")
        else:
            yield replace(recording, name=name)


def _is_a_conversation(recording: Recording) -> bool:
    return any(message["role"] == "user" for message in recording.messages) and bool(recording.turns())


def _fault(recording: Recording) -> str | None:
    commands = [command_in(text_of(message)) for message in recording.messages if message["role"] == "user"]
    if "clear" in commands:
        return "it holds two conversations; split it at `/context clear`"
    if all(commands):
        return "it holds no message that a model would answer"
    try:
        recording.conversation(recording.model)
    except (Refusal, RecursionError) as error:
        return f"the proxy would refuse it: {error}"
    return None


def _with_copies_marked(recording: Recording, seen: set[str]) -> Recording | None:
    """None if every turn is a copy. Its turns are added to `seen`."""
    ids = {length: turn.id for length, turn in recording.logged.items() if turn.id and turn.usage}
    copies = [length for length, id in ids.items() if id in seen]
    seen.update(ids.values())
    if copies and len(copies) == len(ids):
        return None
    last = max(copies, default=-1)
    return replace(recording, logged={n: replace(turn, copied=n <= last) for n, turn in recording.logged.items()})
