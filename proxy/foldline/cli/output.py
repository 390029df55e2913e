"""What the commands show. Text from a file or a model never controls the terminal."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from foldline.core.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

GAP = 2  # between columns
NARROWEST_LABEL = 12
# Control characters but for tab and newline, overrides of the text's direction, and what UTF-8 cannot encode.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    safe, encoding = _UNSAFE.sub("\ufffd", text.replace("\r", "")), console().encoding
    return safe.encode(encoding, "replace").decode(encoding)


@cache  # a line can be put above a progress bar only through the bar's own console
def console(*, stderr: bool = False, width: int | None = None) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def say(text: str = "", style: str | None = None, *, stderr: bool = False) -> None:
    screen = console(stderr=stderr)
    screen.print(printable(text), style=style, soft_wrap=not screen.is_terminal)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, labels: int = 1) -> None:
    """The first `labels` columns are text, and the others figures, which no narrow terminal breaks up."""
    from rich import box
    from rich.table import Table

    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    cells, narrowest = [[*map(printable, row)] for row in (headings, *rows)], -GAP
    for n, column in enumerate(zip(*cells, strict=True)):
        figures, width = n >= labels, max(map(len, column))
        drawn.add_column(column[0], justify="right" if figures else "left", no_wrap=figures, overflow="fold")
        narrowest += GAP + (width if figures else min(width, NARROWEST_LABEL))
    for row in cells[1:]:
        drawn.add_row(*row)
    console(width=max(console().width, narrowest) if console().is_terminal else 1000).print(drawn)


@contextmanager
def progress(total: int, label: str) -> Iterator[Callable[[], None]]:
    """Gives the function that advances it. `total` may be an estimate."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    screen = console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task = bar.add_task(printable(label), total=total)
        yield lambda: bar.update(task, advance=1, total=max(total, bar.tasks[0].completed + 1))


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def write(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
