"""Short ways from a history to its conversation, its actions and its note."""

import re
from dataclasses import replace

from foldline.agents.calls import actions_in
from foldline.compaction import note
from foldline.core.checkpoint import Summary
from tests.histories import assistant, calls, read, result, user

PICTURE = {"type": "image_url", "image_url": {"url": "https://example.com/plan.png"}}


def word(n):
    """A made-up word for each number. Messages that differ only in a figure would count as repeats."""
    return "".join("bcdfghklmn"[int(digit)] + "aeiou"[place] for place, digit in enumerate(f"{n:03}"))


def did(tool, output="ok", **arguments):
    return [calls(tool, **arguments), result(output)]


def ran(command, output="Exit code 0"):
    return did("run", output, command=command)


def actions(*steps):
    return actions_in(read([user(), *(message for step in steps for message in step)]).messages)


def touched(*steps):
    return [(access.how, access.path) for action in actions(*steps) for access in action.accesses]


def written(
    history,
    sections=note.FULL,
    tokens=4000,
    ceiling=None,
    summary="",
    summarised=None,
    recent=(),
    request="What next?",
    agent="",
    **source,
):
    """The note for all of `history`, which `recent` and a new request follow."""
    conversation = replace(read([*history, assistant("Noted."), *recent, user(request)]), agent=agent)
    start = len(read(history)) + 1
    folded = note.Source(conversation, start, (), {}, Summary(summary, summarised or start), **source)
    return note.write(folded, sections, tokens, ceiling or tokens)


def section(text, name):
    match = re.search(rf"<past_{name}>\n(.*?)</past_{name}>", text, re.S)
    return match[1] if match else ""
