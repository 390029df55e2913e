"""A strict provider of the Responses API that holds its clients' histories, and a client that chains its turns.

Every answer starts with reasoning, so a request that parts an item from its reasoning is refused. A client sends
a `temperature`, which a side call does not inherit. That is how the provider tells the two apart.
"""

import json
import secrets
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from aiohttp import web

from foldline.core.tokens import counter
from tests.dialects import replies
from tests.dialects.formats import responses_offences
from tests.histories import big


class Prompt(NamedTuple):
    raw: bytes  # the request
    items: list  # all that the model read
    tokens: int

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def text(self):
        return "\n".join(map(text_of, self.items))


class Stored(NamedTuple):
    key: str
    response: dict
    own_input: list
    chain: list  # its whole prompt, and its output


def text_of(item):
    content = item.get("content") or item.get("output") or item.get("arguments") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def refusal(message, status=400, **fields):
    return status, {"error": {"message": message, "type": "invalid_request_error", **fields}}


@dataclass
class Provider:
    """`kind` is `openai`; `ollama`, which ignores a parent; or `llama.cpp`, which refuses one."""

    kind: str = "openai"
    window: int = 4000
    gives_back: bool | None = None  # whether it has the routes that read a response; by default only `openai` has
    lists_whole_chain: bool = False
    model: object = None  # `(body, items) -> Reply`. By default it says what the request's `metadata` has under `say`.
    prompts: list = field(default_factory=list)
    side_calls: list = field(default_factory=list)
    refused: list = field(default_factory=list)
    reads: list = field(default_factory=list)
    stored: dict = field(default_factory=dict)
    items: dict = field(default_factory=dict)

    @property
    def folds(self):
        """How many prompts do not extend the one before."""
        texts = [list(map(text_of, prompt.items)) for prompt in self.prompts]
        return sum(later[: len(earlier)] != earlier for earlier, later in pairwise(texts))

    async def on_other(self, request, seen):
        """For the stand-in of `tests.standin`."""
        if "/responses" not in request.path:
            return None
        status, answer = self.answer(request.method, request.path, request.query, seen.headers, seen.raw)
        if isinstance(answer, dict):
            return web.json_response(answer, status=status)
        return web.Response(body=as_events(answer), content_type="text/event-stream")

    def answer(self, method, path, query, headers, raw):
        """The status, and a body or a list of events."""
        key, rest = headers.get("authorization"), path.partition("/responses")[2].strip("/")
        if method == "POST":
            status, answer = refusal("No such route.", 404) if rest else self._create(key, raw)
            if status != 200:
                self.refused.append(answer["error"]["message"])
            return status, answer
        self.reads.append(path)
        id, _, below = rest.partition("/")
        found = self.stored.get(id)
        gives_back = self.kind == "openai" if self.gives_back is None else self.gives_back
        if not (gives_back and found and found.key == key):
            return refusal("Not found.", 404)
        if method == "DELETE":
            del self.stored[id]
            return 200, {"id": id, "deleted": True}
        return 200, self._page(found, query) if below else found.response

    def _page(self, found, query):
        listed = found.chain[: -len(found.response["output"])] if self.lists_whole_chain else found.own_input
        listed = listed if query.get("order") == "asc" else listed[::-1]
        if "after" in query:
            listed = listed[[item["id"] for item in listed].index(query["after"]) + 1 :]
        page = [item | {"status": None} for item in listed[: min(int(query.get("limit", 20)), 100)]]
        return {"object": "list", "data": page, "has_more": len(listed) > len(page)}

    def _create(self, key, raw):
        body = json.loads(raw)
        given = body.get("input") or []
        given = [{"role": "user", "content": given}] if isinstance(given, str) else given
        parent = None if self.kind == "ollama" else body.get("previous_response_id")
        references = [item["id"] for item in given if item.get("type") == "item_reference"]
        if self.kind != "openai" and (parent or references):
            return refusal("This server does not support 'previous_response_id' or 'item_reference'.")
        if parent and not (parent in self.stored and self.stored[parent].key == key):
            return refusal("Previous response not found.", code="previous_response_not_found")
        if any((key, id) not in self.items for id in references):
            return refusal("Item not found.", 404)
        if any(value is None for item in given for value in item.values()):
            return refusal("A field is null.")

        own = [self.items[key, item["id"]] if item.get("type") == "item_reference" else item for item in given]
        own = [{"type": "message", "id": f"item_{secrets.token_hex(8)}"} | item for item in own]
        prompt = [*(self.stored[parent].chain if parent else ()), *own]
        if self.kind == "openai" and len({item["id"] for item in prompt}) < len(prompt):
            return refusal("Duplicate item found.")
        if offences := responses_offences(body | {"input": prompt}):
            return refusal("; ".join(offences))
        tokens = sum(4 + counter("")(text_of(item)) for item in [{"content": body.get("instructions")}, *prompt])
        if tokens > self.window:
            return replies.overflow("responses", body, tokens, self.window)

        if "temperature" in body:
            self.prompts.append(Prompt(raw, prompt, tokens))
            said = replies.Reply(body.get("metadata", {}).get("say", "Done."))
            reply = self.model(body, prompt) if self.model else said
        else:
            self.side_calls.append(Prompt(raw, prompt, tokens))
            reply = replies.Reply("## Decisions\n- The work went on.")
        return 200, self._respond(key, body, parent, reply, tokens, own, prompt)

    def _respond(self, key, body, parent, reply, tokens, own, prompt):
        number = 7 if self.kind == "ollama" else 10**20 + len(self.prompts) + len(self.side_calls)  # Ollama's repeat
        stores = self.kind == "openai" and body.get("store") is not False
        stated = {"previous_response_id": parent, "store": stores} if self.kind != "llama.cpp" else {}
        response = replies.response(body | {"stream": False}, reply, number, tokens) | stated
        if stores or self.gives_back:
            self.stored[response["id"]] = Stored(key, response, own, prompt + response["output"])
            self.items |= {(key, item["id"]): item for item in own + response["output"]}
        if body.get("background"):
            return response | {"status": "queued", "output": [], "usage": None}
        if not body.get("stream"):
            return response
        events = replies.response(body, reply, number, tokens)
        return [event | {"response": event["response"] | stated} if "response" in event else event for event in events]


def as_events(events):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()


def events_of(answer):
    return [json.loads(line[6:]) for line in answer.text.splitlines() if line.startswith("data: ")]


def response_of(answer):
    answer.raise_for_status()
    return events_of(answer)[-1]["response"] if "event-stream" in answer.headers["content-type"] else answer.json()


class App:
    """One conversation, whose turns go to the replicas in turn. `style` is `chain`, `references` or `whole`."""

    def __init__(self, *replicas, style="chain", headers=None):
        self.replicas, self.style, self.headers = list(replicas), style, headers
        self.parent, self.history = None, []
        self.sent, self.answers = [], []

    def post(self, text, reply="Done.", **fields):
        body = {"model": "model", "temperature": 1, "max_output_tokens": 200, "metadata": {"say": reply}}
        if self.style == "chain":
            body |= {"input": text} | ({"previous_response_id": self.parent} if self.parent else {})
        else:
            body["input"] = [*self.history, {"role": "user", "content": text}]
        self.sent.append(json.dumps(body | fields, indent=1).encode())
        replica = self.replicas[len(self.sent) % len(self.replicas)]
        self.answers.append(replica.post("/v1/responses", content=self.sent[-1], headers=self.headers))
        return self.answers[-1]

    def say(self, text, reply="Done.", **fields):
        """Gives the response, which the next turn builds on."""
        response = response_of(self.post(text, reply, **fields))
        self.parent = response["id"]
        self.history.append({"role": "user", "content": text})
        for item in response["output"]:
            self.history.append({"type": "item_reference", "id": item["id"]} if self.style == "references" else item)
        return response

    def talk(self, turns, label="a"):
        """Each turn adds about 300 tokens, and every second one is streamed."""
        for n in range(turns):
            self.say(f"Question {label}{n}.", big(300, f"{label}{n}"), stream=n % 2 == 1)

    @property
    def actions(self):
        return [answer.headers["x-compaction-action"] for answer in self.answers]

    @property
    def degraded(self):
        return [
            answer.headers["x-compaction-degraded"]
            for answer in self.answers
            if "x-compaction-degraded" in answer.headers
        ]
