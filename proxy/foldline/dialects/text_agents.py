"""Telling a person's words from the command output that an agent without tool calls sends in the user role.

The verdict depends only on the message and those before it, so it never changes as a history grows.
"""

import re
from collections.abc import Sequence

from foldline.conversation import Message

_OUTPUT = re.compile(r"\s*(?:<(?:returncode|output|tool_result|tool_response|observation)\b|OBSERVATION:)", re.I)


def is_output(text: str, earlier: Sequence[Message]) -> bool:
    return bool(earlier and earlier[-1].role == "assistant" and _OUTPUT.match(text))
