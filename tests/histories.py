"""Builders that let a Chat Completions history read as `[system(), user("fix it"), calls("read"), result(big())]`."""

import gzip
import json
from pathlib import Path

import pytest

from foldline.config.settings import RequestLimits
from foldline.dialects import chat as dialect
from foldline.dialects.parsing.reader import Reader

SHARED = Path(__file__).parents[2] / "shared"


def system(text="You are a careful assistant."):
    return {"role": "system", "content": text}


def user(content="Go on."):
    return {"role": "user", "content": content}


def assistant(content="Done.", **fields):
    return {"role": "assistant", "content": content, **fields}


def calls(*names, **arguments):
    """An assistant message that calls each tool with the same arguments. The ids are call_0, call_1 and so on."""
    made = [
        {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for n, name in enumerate(names)
    ]
    return assistant(None, tool_calls=made)


def result(content="ok", n=0):
    return {"role": "tool", "tool_call_id": f"call_{n}", "content": content}


def big(tokens=1000, label="row"):
    """About `tokens` of text, in lines that all differ."""
    return "\n".join(f"{label} {n} holds nothing of any note" for n in range(max(tokens // 9, 1)))


def tool_loop(steps, tokens=300):
    """An agent reading one file after another."""
    return [m for n in range(steps) for m in (calls("read", path=f"src/f{n}.py"), result(big(tokens, f"f{n}")))]


def chat(exchanges, tokens=100):
    return [m for n in range(exchanges) for m in (user(f"Question {n}."), assistant(big(tokens, f"a{n}")))]


def turns(history):
    """The requests that a client makes on its way through a history: one before each answer, and one at the end."""
    ends = [n for n, m in enumerate(history) if n and m["role"] == "assistant" != history[n - 1]["role"]]
    return [history[:n] for n in ends] + ([history] if history[-1]["role"] != "assistant" else [])


def read(history):
    """As a `Conversation`."""
    body = json.dumps({"model": "gpt-4o", "messages": history}).encode()
    return Reader(RequestLimits(), 0).read(dialect, body).conversation


def shared(path):
    """A file of reference data that is kept beside the project, not in it."""
    if not (SHARED / path).exists():
        pytest.skip(f"needs {path} in a folder named shared beside the project")
    return SHARED / path


def recorded(name):
    return json.loads(gzip.decompress(shared(f"corpus/{name}.json.gz").read_bytes()))
