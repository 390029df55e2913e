"""Small made-up messages in each agent's shape."""

import json
from dataclasses import replace

from foldline.agents.speakers import Speakers
from foldline.config.settings import RequestLimits
from foldline.dialects.parsing.reader import Reader
from tests.dialects.formats import FORMATS
from tests.histories import assistant, user

TYPED = "Leave the vendored folder alone."
BAN = "Plan mode is active. The user indicated that you must not edit any file."
APPROVAL = "User has approved your plan. You can now start coding."


def text(words):
    return {"type": "text", "text": words}


def picture(name):
    return {"type": "image_url", "image_url": {"url": f"https://example.com/{name}.png", "detail": "low"}}


def reminder(words):
    return f"<system-reminder>\n{words}\n</system-reminder>"


def typed_during_work(words=TYPED):
    return reminder(f"The user sent a new message while you were working:\n{words}\n")


def aider_files(content):
    return [
        user(
            f"I have *added these files to the chat* so you can go ahead and edit them.\n\nbig.py\n```\n{content}\n```"
        ),
        assistant("Ok, any changes I propose will be to those files."),
    ]


def body_of(dialect, history):
    """Anthropic's clients put what follows results in the same message."""
    body = FORMATS[dialect.NAME].convert({"model": "m", "max_tokens": 200, "messages": history})
    if dialect.NAME != "messages":
        return body
    joined = []
    for message in body["messages"]:
        if joined and message["role"] == "user" and joined[-1]["content"][0]["type"] == "tool_result":
            joined[-1]["content"] += message["content"]
        else:
            joined.append(message)
    return body | {"messages": joined}


def speakers_in(dialect, history, agent=""):
    conversation = Reader(RequestLimits(), 0).read(dialect, json.dumps(body_of(dialect, history)).encode()).conversation
    return Speakers(replace(conversation, agent=agent))
