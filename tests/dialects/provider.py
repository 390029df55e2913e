"""A strict provider of all three APIs on a real socket, whose answers a test scripts.

It refuses what `formats` calls an offence, and a prompt beyond its window. Like Claude, it signs each thinking block
over all that precedes it, and like OpenAI it reports an overflow of a streamed response only after the opening events.
"""

import contextlib
import hashlib
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from foldline.core.tokens import counter
from tests.dialects import replies
from tests.dialects.formats import FORMATS, parts, unmarked
from tests.dialects.replies import Reply

UNREAD = ("type", "id", "call_id", "tool_use_id", "tool_call_id", "status", "signature", "data", "image_url")
UNSIGNED = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict
    size: int = 0
    refused: str = ""


@dataclass
class Provider:
    window: int = 4000
    script: Callable[[dict], Reply] = lambda body: Reply("Done.")
    rule: Callable[[dict], str | None] = lambda body: None  # a further reason to refuse a request
    binds_thinking: bool = True
    counts: bool = True  # whether it has /messages/count_tokens
    url: str = ""
    seen: list[Seen] = field(default_factory=list)
    numbers: count = field(default_factory=count)

    @property
    def refusals(self):
        return [seen.refused for seen in self.seen if seen.refused]

    def answer(self, path, headers, body):
        """The status, and a body or a list of events."""
        name = next((name for name, format in FORMATS.items() if path.startswith(f"/v1{format.path}")), None)
        self.seen.append(seen := Seen(path, headers, body))
        if path == "/v1/messages/count_tokens" and self.counts:
            return 200, {"input_tokens": size_of(body)}
        if not name or path != f"/v1{FORMATS[name].path}":
            return 404, {"error": {"message": "Not found."}}
        seen.size = size_of(body)
        unsigned = _unsigned(body) if name == "messages" and self.binds_thinking else []
        seen.refused = self.rule(body) or "; ".join(FORMATS[name].offences(body) + unsigned)
        if seen.refused:
            return 400, {"type": "error", "error": {"type": "invalid_request_error", "message": seen.refused}}
        if seen.size > self.window:
            seen.refused = "overflow"
            return replies.overflow(name, body, seen.size, self.window)
        reply, number = self.script(body), next(self.numbers)
        if name == "messages":
            return 200, replies.message(body, reply, number, seen.size, signature(body, len(body["messages"])))
        return 200, (replies.response if name == "responses" else replies.completion)(body, reply, number, seen.size)


def size_of(body):
    def strings(value):
        if isinstance(value, dict):
            value = [item for name, item in value.items() if name not in UNREAD]
        return (
            [s for item in value for s in strings(item)] if isinstance(value, list) else [value] * (type(value) is str)
        )

    prompt = [body.get(name) for name in ("system", "instructions", "tools", "messages", "input")]
    return sum(counter("")(text) + 1 for text in strings(unmarked(prompt)))


def signature(body, position):
    """Earlier thinking is not covered, so that it may be removed."""
    earlier = [
        [message["role"], [block for block in parts(message["content"]) if block["type"] != "thinking"]]
        for message in body["messages"][:position]
    ]
    prefix = unmarked([body.get("system"), body.get("tools"), earlier])
    return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()


def _unsigned(body):
    return [
        f"messages.{n}: {UNSIGNED}"
        for n, message in enumerate(body["messages"])
        for block in parts(message["content"])
        if block["type"] == "thinking" and block["signature"] != signature(body, n)
    ][:1]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(404)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        status, answer = self.server.provider.answer(self.path.partition("?")[0], headers, body)
        streamed = isinstance(answer, list)
        data = ("".join(map(_event, answer)) if streamed else json.dumps(answer)).encode()
        self.send_response(status)
        self.send_header("content-type", "text/event-stream" if streamed else "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


@contextlib.contextmanager
def providing(**options):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.provider = Provider(url=f"http://127.0.0.1:{server.server_port}/v1", **options)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.provider
        finally:
            server.shutdown()
