"""Clients as they really behave, played through two replicas to a provider that caches and bills their prompts."""

import asyncio
import json
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory

from foldline.config.settings import Settings
from foldline.dialects import chat, wire
from foldline.gateway.gateway import Gateway
from foldline.gateway.request import Incoming
from foldline.store.urls import open_store
from foldline.upstream.transport import Simulated, Whole
from tests.dialects import replies
from tests.histories import big, user
from tests.standin import size_of, text_of

READ, WRITE, OUTPUT, LIFETIME = 0.1, 1.25, 5, 300
SUMMARY = f"## Decisions\n{big(200, '- decision')}"


@dataclass
class Provider:
    """Its bill is in tokens of uncached input."""

    caches: str = "every prefix"  # of whole messages; or "whole prompts", "the system prompt" or "nothing"
    lifetime: float = LIFETIME
    reports_usage: bool = False
    now: float = 1e9
    bill: float = 0
    prompts: list = field(default_factory=list)
    side_calls: list = field(default_factory=list)
    cache: dict = field(default_factory=dict)

    def charge(self, messages):
        """Gives the tokens of the prompt, and those that were read from the cache."""
        stored = {"whole prompts": messages[-1:], "the system prompt": messages[:1]}
        prefix = size = cached = 0
        for message in messages:
            prefix = hash((prefix, json.dumps(message)))
            size += size_of([message])
            if self.now - self.cache.get(prefix, 0) <= self.lifetime:
                cached = size
            if self.caches == "every prefix" or any(message is other for other in stored.get(self.caches, ())):
                self.cache[prefix] = self.now
        self.bill += cached * READ + (size - cached) * (1 if self.caches == "nothing" else WRITE)
        return size, cached

    async def answer(self, url, headers, raw):
        if not raw:
            return Whole(404)
        body = json.loads(raw)
        size, cached = self.charge(body["messages"])
        if "seed" in body:
            self.prompts.append(body["messages"])
        else:
            self.side_calls.append(body["messages"])
            self.bill += OUTPUT * size_of([user(SUMMARY)])
        completion = replies.completion(body, replies.Reply(SUMMARY), 0, 0)
        if self.reports_usage:
            completion["usage"] = {"prompt_tokens": size, "prompt_tokens_details": {"cached_tokens": cached}}
        return Whole(200, wire.encode(completion))


@dataclass
class Run:
    provider: Provider
    turns: list
    alone: float  # the bill with no proxy

    @property
    def causes(self):
        return {n: turn.cause for n, turn in enumerate(self.turns) if turn.cause}

    def text(self, n=-1):
        return "\n".join(map(text_of, self.provider.prompts[n]))


def play(requests, pauses=(), fields=(), replicas=2, behaviour=(), price=None, **policy):
    """`pauses` gives the seconds before the request of each number, and `behaviour` the provider's fields."""

    async def run(folder):
        provider, alone, turns = Provider(**dict(behaviour)), Provider(**dict(behaviour)), []
        context = {name: value for name, value in ({"cache_lifetime": LIFETIME} | policy).items() if value is not None}
        settings = Settings(upstream="http://127.0.0.1:9/v1", context=context, models={"*": {"price": price}})
        store = open_store(f"sqlite:///{folder}/state.db", 600)
        gateways = [
            Gateway(settings, store, (), Simulated(provider.answer), clock=lambda: provider.now)
            for _ in range(replicas)
        ]

        async def respond(reply):
            turns.append(reply.turn)

        for n, messages in enumerate(requests):
            alone.now = provider.now = provider.now + dict(pauses).get(n, 5)
            alone.charge(messages)
            body = json.dumps({"model": "m", "seed": 1, "max_tokens": 200, "messages": messages, **dict(fields)})
            await gateways[n % replicas].handle(Incoming(chat, body.encode(), {"authorization": "key"}), respond)
            await gateways[n % replicas].settled()
        for part in (*gateways, store):
            await part.close()
        return Run(provider, turns, alone.bill)

    with TemporaryDirectory() as folder:
        return asyncio.run(run(folder))


# Each of these gives what a kind of client sends for a history on its nth turn.


def appending(messages, n):
    return messages


def stamping(messages, n):
    *earlier, last = messages
    return [*earlier, last | {"content": f"{last['content']}\n[Sent at minute {n}]"}]


def with_authors_note(messages, n, role="system"):
    at = [i for i, message in enumerate(messages) if message["role"] == "assistant"][-2:]
    return [*messages[: at[0]], {"role": role, "content": f"Lore number {n}."}, *messages[at[0] :]] if at else messages


def with_a_note_as_the_assistant(messages, n):
    return with_authors_note(messages, n, "assistant")


def thinking_in_the_latest_answer(messages, n):
    latest = max((i for i, message in enumerate(messages) if message["role"] == "assistant"), default=None)
    return [m | {"content": f"<think>Hm.</think>{m['content']}"} if i == latest else m for i, m in enumerate(messages)]


def blanking(messages, n):
    """As a computer-use agent drops all but its latest screenshots."""
    old = [i for i, message in enumerate(messages) if message["role"] in ("tool", "user")][1:-3]
    return [m | {"content": m["content"][: len(m["content"]) // 2]} if i in old else m for i, m in enumerate(messages)]


def sliding(messages, n):
    starts = [i for i, message in enumerate(messages) if message["role"] == "assistant"][-40:]
    return [messages[0], user("Go on."), *messages[starts[0] :]] if starts else messages


CHANGING_THE_END = [stamping, with_authors_note, with_a_note_as_the_assistant, thinking_in_the_latest_answer, blanking]
