"""The demo's stand-in model, on loopback. It counts and caches as a provider does, and recites instead of thinking."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from foldline.cli.demo.story import summary_of
from foldline.core.conversation import Conversation
from foldline.core.errors import Refusal
from foldline.dialects import chat, sse, wire
from foldline.dialects.dialect import Json, Request
from foldline.evaluation.replay.simulation import Meter, completion, words_asked

MODEL = "stand-in"
WINDOW = 48_000
APOLOGY = "I am the demo's stand-in model, and cannot think. Try /context stats, or point Foldline at a real model."


class StandIn:
    def __init__(self) -> None:
        self.prompt: Conversation | None = None  # the latest that it was sent, side calls aside
        self._meter, self._lock = Meter(), threading.Lock()

    def answer(self, body: bytes) -> tuple[int, Json]:
        try:
            request = self._meter.read(body)
        except Refusal as refusal:
            return 400, wire.decode(chat.error(refusal))
        tokens = request.conversation.tokens
        if tokens > WINDOW:
            cause = f"This model's maximum context length is {WINDOW} tokens. However, you requested {tokens} tokens."
            return 400, wire.decode(chat.error(Refusal(cause, code="context_length_exceeded")))
        with self._lock:
            text = self._text(request)
            reply = completion(MODEL, text, self._meter.use(request, text))
        if request.stream:
            choice = reply["choices"][0]
            choice["delta"] = choice.pop("message")
            reply["object"] = "chat.completion.chunk"
        return 200, reply

    def _text(self, request: Request) -> str:
        if words_asked(request.conversation):
            return summary_of("\n".join(message.text for message in request.conversation.messages))
        self.prompt = request.conversation
        return APOLOGY


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, model: StandIn, *arguments: Any) -> None:
        self._model = model
        super().__init__(*arguments)

    def do_GET(self) -> None:
        if self.path == "/v1/models":
            self._send(200, {"data": [{"id": MODEL, "max_model_len": WINDOW}]})
        else:
            self._send(404, {})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path == f"/v1{chat.PATH}":
            self._send(*self._model.answer(body))
        else:
            self._send(404, {"error": {"message": "The stand-in model speaks only Chat Completions."}})

    def _send(self, status: int, reply: Json) -> None:
        streams = reply.get("object") == "chat.completion.chunk"
        body = sse.event(reply) + b"data: [DONE]\n\n" if streams else wire.encode(reply)
        self.send_response(status)
        self.send_header("content-type", "text/event-stream" if streams else "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def serving(model: StandIn) -> Iterator[str]:
    """Gives its base URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, model)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
