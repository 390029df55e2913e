"""From a path to the JSON that it holds: a file, packed or not, or every such file in a folder or a zip archive.

A file is a series of JSON values, so one value and JSON Lines are the same case.
"""

import codecs
import gzip
import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, cast

import zstandard

from foldline.core.errors import InputError
from foldline.dialects import wire
from foldline.dialects.dialect import Json

LARGEST = 1 << 30  # bytes of one file, unpacked
CHUNK = 1 << 20  # bytes
MOST_FAULTS = 100
START = 10_000  # bytes by which a file that cannot be read is told from an unrelated one

_ENDING = re.compile(r"(\.(jsonl?|ndjson|gz|zst))+$", re.IGNORECASE)
_JSON_NAME = re.compile(r"\.(jsonl?|ndjson)(\.gz|\.zst)?$", re.IGNORECASE)
_NEVER_LOGS = {".git", "node_modules", "__MACOSX"}
_VALUE = re.compile(r"\S")
_NEXT_ROW = re.compile(r"^\{", re.MULTILINE)

Location = Path | zipfile.Path


@dataclass(frozen=True)
class JsonFile:
    path: Location
    values: list[tuple[int, Any]]  # each with the line on which it starts
    faults: list[str]  # where and why a part of it is not JSON
    start: bytes

    @property
    def name(self) -> str:
        return _ENDING.sub("", self.path.name)

    @property
    def folder(self) -> Location:
        return cast("Location", self.path.parent)

    @cached_property
    def objects(self) -> list[Json]:
        """Its objects, whether they stand one on each line or in an array."""
        objects = []
        for _, value in self.values:
            objects += wire.mappings(value if isinstance(value, list) else [value])
        return objects

    def beside(self, name: str) -> list[Json]:
        """The objects of another file in its folder, if that exists."""
        other = self.folder / name
        return read_json(other).objects if other.is_file() else []


def files_in(folder: Path) -> list[Path]:
    """Those that may hold conversations, at any depth, newest first."""

    def fail(error: OSError) -> None:
        if error.filename == str(folder):
            raise InputError(f"{folder}: {error.strerror}") from error

    found = []
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = set(folders) - _NEVER_LOGS
        paths = [Path(parent, name) for name in names if _may_hold_logs(name)]
        found += [path for path in paths if path.is_file()]
    return sorted(found, key=lambda path: (-path.stat().st_mtime, path))


@contextmanager
def members_of(path: Location) -> Iterator[list[zipfile.Path]]:
    """The files of a zip archive that may hold conversations."""
    with _reading(path):
        archive = zipfile.ZipFile(path if isinstance(path, Path) else io.BytesIO(_bytes(path)))
    with archive:
        archive.filename = str(path)
        names = [name for name in archive.namelist() if _NEVER_LOGS.isdisjoint(name.split("/"))]
        root = zipfile.Path(archive)
        yield [root / name for name in names if _may_hold_logs(name)]


def read_json(path: Location) -> JsonFile:
    """After a fault it goes on at the next line that starts an object, as a log that a crash has cut needs."""
    with _reading(path):
        data = _bytes(path)
    try:  # not as final, since a log that is still being written may end inside a character
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(data)
    except UnicodeDecodeError as error:
        return JsonFile(path, [], [f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8"], data[:START])
    decoder = json.JSONDecoder()
    values: list[tuple[int, Any]] = []
    faults: list[str] = []
    start, line = 0, 1
    found = _VALUE.search(text)
    while found:
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            faults.append(f"{path}:{error.lineno}:{error.colno}: not JSON: {error.msg}")
        except (RecursionError, ValueError):
            faults.append(f"{path}:{line}: JSON that is nested too deeply, or holds too long a number")
        else:
            values.append((line, value))
            found = _VALUE.search(text, end)
            continue
        found = _NEXT_ROW.search(text, start + 1) if len(faults) < MOST_FAULTS else None
    return JsonFile(path, values, faults, data[:START])


def _may_hold_logs(name: str) -> bool:
    return bool(_JSON_NAME.search(name)) or name.lower().endswith(".zip")


def _bytes(path: Location) -> bytes:
    with path.open("rb") as file:
        data = _at_most(file, path)
    if data.startswith(b"\x1f\x8b"):
        return _at_most(gzip.GzipFile(fileobj=io.BytesIO(data)), path)
    if data.startswith(zstandard.FRAME_HEADER):
        return _at_most(zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True), path)
    return data


def _at_most(stream: IO[bytes] | gzip.GzipFile, path: Location) -> bytes:
    data = bytearray()
    for chunk in iter(partial(stream.read, CHUNK), b""):
        data += chunk
        if len(data) > LARGEST:
            raise InputError(f"{path}: it holds more than {LARGEST >> 20:,} MB; split it")
    return bytes(data)


@contextmanager
def _reading(path: Location) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: damaged gzip data: {error}") from error
    except (zipfile.BadZipFile, zstandard.ZstdError, RuntimeError) as error:  # the last: a password, or a rare method
        raise InputError(f"{path}: it cannot be unpacked: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
