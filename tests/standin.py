"""A strict Chat Completions provider on a real socket, which a test can make misbehave, and a client for Foldline.

The client sends a `seed`, which a side call does not inherit. That is how the provider tells the two apart.
"""

import asyncio
import contextlib
import json
import threading
from dataclasses import dataclass, field
from itertools import pairwise

import httpx
from aiohttp import web

from foldline.core.tokens import counter
from tests.dialects.formats import chat_offences, parts
from tests.histories import turns


@dataclass
class Seen:
    method: str
    url: str
    headers: dict
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def text(self):
        return "\n".join(map(text_of, self.messages))


def text_of(message):
    return "\n".join(part.get("text", "") for part in parts(message.get("content")))


def size_of(messages):
    count = counter("")
    return 3 + sum(4 + count(text_of(m)) + 18 * len(m.get("tool_calls") or ()) for m in messages)


def completion(text="Done.", tokens=0, finish="stop", **message):
    choice = {"index": 0, "message": {"role": "assistant", "content": text, **message}, "finish_reason": finish}
    usage = {"prompt_tokens": tokens, "completion_tokens": 2, "total_tokens": tokens + 2}
    return web.json_response({"id": "c", "object": "chat.completion", "choices": [choice], "usage": usage})


def chunk(content=None, finish=None, **delta):
    choice = {"index": 0, "delta": delta | ({} if content is None else {"content": content}), "finish_reason": finish}
    return f"data: {json.dumps({'id': 'c', 'object': 'chat.completion.chunk', 'choices': [choice]})}\n\n".encode()


END = chunk(finish="stop") + b"data: [DONE]\n\n"


def error(message, status=400, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status)


def too_long(window, size):
    return f"This model's maximum context length is {window} tokens. However, your messages resulted in {size} tokens."


async def opened(request):
    stream = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await stream.prepare(request)
    return stream


@dataclass
class StandIn:
    window: int = 4000
    listed: int | None = 4000  # the window that /v1/models claims
    hunger: float = 1  # its count of a prompt over tiktoken's
    # Each of these may be set to `async (request, seen) -> response`. One that gives None leaves it to the default.
    on_turn: object = None
    on_side_call: object = None
    on_other: object = None
    url: str = ""
    turns: list = field(default_factory=list)
    side_calls: list = field(default_factory=list)
    others: list = field(default_factory=list)
    overflows: int = 0

    async def handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        seen = Seen(request.method, request.raw_path, headers, await request.read())
        if not request.path.endswith("/chat/completions"):
            self.others.append(seen)
            return await _first(self.on_other, self._other)(request, seen)
        is_turn = "seed" in seen.body
        (self.turns if is_turn else self.side_calls).append(seen)
        return await _first(self.on_turn if is_turn else self.on_side_call, self._complete)(request, seen)

    async def _other(self, request, _):
        if request.path == "/v1/models":
            return web.json_response({"data": [{"id": "model", "max_model_len": self.listed}]})
        return error("Not found.", 404)

    async def _complete(self, request, seen):
        size = round(size_of(seen.messages) * self.hunger)
        if offences := chat_offences(seen.body):
            return error("; ".join(offences))
        if size > self.window:
            self.overflows += 1
            return error(too_long(self.window, size), code="context_length_exceeded")
        if "seed" not in seen.body:
            return completion(f"## Decisions\n- Decision number {len(self.side_calls)}.", size)
        if not seen.body.get("stream"):
            return completion("Done.", size)
        stream = await opened(request)
        await stream.write(chunk(role="assistant") + chunk("Done.") + END)
        return stream


def _first(scripted, default):
    async def handle(request, seen):
        response = await scripted(request, seen) if scripted else None
        return await default(request, seen) if response is None else response

    return handle


def always(respond, *arguments, **options):
    async def handle(*_):
        return respond(*arguments, **options)

    return handle


@contextlib.contextmanager
def standing_in(tls=None, **options):
    standin, loop = StandIn(**options), asyncio.new_event_loop()

    async def start():
        app = web.Application(client_max_size=1 << 28)
        app.router.add_route("*", "/{path:.*}", standin.handle)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        return runner

    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    runner = asyncio.run_coroutine_threadsafe(start(), loop).result()
    standin.url = f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}/v1"
    try:
        yield standin
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class Client(httpx.Client):
    """Of one Foldline. `events` are those that it has reported, if it runs in this process."""

    def __init__(self, origin, events=()):
        headers = {"authorization": "Bearer sk-caller"}
        super().__init__(base_url=origin, headers=headers, timeout=60, trust_env=False, verify=False)
        self.origin, self.events = origin, events

    def chat(self, messages, headers=None, path="/v1/chat/completions", **fields):
        return self.post(path, content=json.dumps(body(messages, **fields)), headers=headers)

    def play(self, history, headers=None, **fields):
        """Every turn of a history, each of which must be served."""
        return [self.chat(messages, headers, **fields).raise_for_status() for messages in turns(history)]


def body(messages, **fields):
    return {"model": "model", "seed": 1, "messages": messages} | fields


def up_to(tokens, history):
    """The longest request of a history that is no larger than this. By default, a fold comes at 2,400."""
    return [messages for messages in turns(history) if size_of(messages) <= tokens][-1]


def action(response):
    return response.headers["x-compaction-action"]


def rewrites(seen):
    """How many requests do not extend the one before."""
    prompts = [request.messages for request in seen]
    return sum(later[: len(earlier)] != earlier for earlier, later in pairwise(prompts))
