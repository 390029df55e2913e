"""Reads a model's answer, and adds it to the summary so far.

Under `summary_mode: anchored` the model writes only about what is new, and code adds that to the summary so far. An
early decision is thus carried word for word, where a summary of a summary would wear it away. Under `regenerate` each
answer replaces the summary.

The *allowance* is the tokens that a summary may take.
"""

import re

from foldline.compaction.summary.forms import TALK_HEADINGS, WORK_HEADINGS
from foldline.config.policy import Policy
from foldline.core.conversation import Count
from foldline.core.text import clip

FULL_SHARE = 0.8  # a summary that fills this share of its allowance has no room for an addition, and is written anew
LONGEST_ANSWER_FACTOR = 2  # a model that writes more than this many times the allowance has not summarised
# A merged summary is clipped at this many times the allowance. The next summary is then written anew, and is shorter.
LONGEST_MERGED_FACTOR = 1.5
CLIPPED_LINE = "\n[…]\n"  # stands for the middle of a clipped summary
NO_HEADING = ""  # the lines ahead of a text's first heading are kept under this

# A summary of an agent's work has headings such as "Decisions", and one of a chat has others, such as "People". A chat
# may turn into work, or back, so one summary may have both kinds.
_HEADINGS = (*WORK_HEADINGS, *TALK_HEADINGS)
# These describe the present, so new lines replace the old ones. Under the other headings, new lines are added.
_REPLACED_HEADINGS = ("Intent", "Standing orders", "Next steps", "Open threads")
# `## Intent`. Models also write `**Intent**`, `1. Intent` and `Intent: the first line`.
_HEADING = re.compile(rf"[#* \d.]{{0,10}}(?P<name>{'|'.join(_HEADINGS)})\b[* ]*(?::[* ]*(?P<rest>.*))?", re.I)
# Some models start an answer with `<think>their reasoning</think>`, or put it in `<summary>` tags.
_REASONING_OR_TAG = re.compile(r"^\s*<think>.*?</think>|</?summary>", re.S)

LinesByHeading = dict[str, list[str]]


def next_answer_is_added(so_far: str, policy: Policy, allowed_tokens: int, count: Count) -> bool:
    """Whether the next answer is added to the summary so far. If not, it replaces that summary."""
    if not so_far or policy.summary_mode != "anchored":
        return False
    return count(so_far) < allowed_tokens * FULL_SHARE


def with_answer_added(so_far: str, answer: str, allowed_tokens: int, count: Count) -> str | None:
    """The summary so far with a model's answer added. None if the answer is empty, or far over the allowance.

    For an answer that replaces the summary, `so_far` is empty.
    """
    new_sections = _sections_of(_REASONING_OR_TAG.sub("", answer))
    new_text = _text_of(new_sections)
    if not new_text or count(new_text) > LONGEST_ANSWER_FACTOR * allowed_tokens:
        return None
    sections = _sections_of(so_far)
    for heading, new_lines in new_sections.items():
        if new_lines and heading in _REPLACED_HEADINGS:
            sections[heading] = new_lines
        else:
            sections[heading] += new_lines
    return clip(_text_of(sections), int(allowed_tokens * LONGEST_MERGED_FACTOR), count, CLIPPED_LINE)


def _sections_of(text: str) -> LinesByHeading:
    """The text's lines by heading, without blank ones. Every known heading is a key, even if it has no lines."""
    sections: LinesByHeading = {heading: [] for heading in (NO_HEADING, *_HEADINGS)}
    heading = NO_HEADING
    for line in text.splitlines():
        match = _HEADING.fullmatch(line.strip())
        if match:
            heading = _known_heading(match["name"])
            line = match["rest"] or ""
        if line.strip():
            sections[heading].append(line.rstrip())
    return sections


def _known_heading(spelling: str) -> str:
    """The heading that `_HEADING` has matched. Changing the case would not do: Turkish "İntent" matches "Intent"."""
    return next(heading for heading in _HEADINGS if re.fullmatch(heading, spelling, re.I))


def _text_of(sections: LinesByHeading) -> str:
    """The sections as Markdown. A heading without lines is left out, and a line repeated under one is written once."""
    all_lines = []
    for heading, lines in sections.items():
        if lines and heading != NO_HEADING:
            all_lines.append(f"## {heading}")
        all_lines += dict.fromkeys(lines)
    return "\n".join(all_lines)
