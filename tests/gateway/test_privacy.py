"""End users who share one key, and often an opening, get nothing of each other's."""

import asyncio
import json
import re
import secrets

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.config.settings import Settings
from foldline.dialects import wire
from foldline.dialects.table import DIALECTS
from foldline.gateway.gateway import Gateway
from foldline.gateway.request import Incoming
from foldline.store.urls import open_store
from foldline.upstream.transport import Simulated, Whole
from tests.dialects import replies
from tests.dialects.formats import FORMATS
from tests.histories import assistant, big, calls, chat, result, system, turns, user
from tests.programs import until
from tests.standin import action
from tests.test_promises import STRATEGIES

pytestmark = pytest.mark.usefixtures("patient")

OPENING = [system(), *chat(14)]  # over half of the threshold, so that a fold gains something and none is due
QUESTION = user("Can I get a refund?")
FORCE = {"x-compaction-force": "true"}
NAMED_OR_NOT = pytest.mark.parametrize(("first", "second"), [({"user": "ann"}, {"user": "bob"}), ({}, {})], ids=str)


@NAMED_OR_NOT
def test_a_typed_fold_holds_for_whoever_typed_it_and_for_no_one_else(start, first, second):
    client, typed = start(), [user("/context compact"), assistant("Folded.")]
    client.chat([*OPENING, typed[0]], **first)
    for replica in (client, start()):
        assert action(replica.chat([*OPENING, QUESTION], **second)) == "none"
        assert action(replica.chat([*OPENING, *typed, QUESTION], **first)) == "reused"


@NAMED_OR_NOT
def test_a_forced_fold_holds_for_whoever_forced_it_and_for_no_one_else(start, first, second):
    client, forced = start(), [*OPENING, user("Mine.")]
    assert action(client.chat(forced, FORCE, **first)) == "compacted"
    for replica in (client, start()):
        assert action(replica.chat([*OPENING, QUESTION], **second)) == "none"
        assert action(replica.chat([*OPENING, QUESTION, assistant(), user()], **second)) == "none"
        assert action(replica.chat([*forced, assistant(), user()], **first)) == "reused"


def test_a_forced_fold_does_not_serve_another_user_who_sends_the_very_same_request(start):
    client = start()
    client.chat([*OPENING, QUESTION], FORCE, user="ann")
    assert action(client.chat([*OPENING, QUESTION], user="bob")) == "none"
    assert action(client.chat([*OPENING, QUESTION], user="ann")) == "reused"


def test_an_ordinary_fold_serves_a_group_chat_whoever_speaks(start):
    client, long = start(), [system(), *chat(30), user()]
    client.chat(long, user="ann")
    assert action(client.chat([*long, assistant(), user()], user="bob")) == "reused"


def test_a_note_names_only_the_speakers_of_its_own_history(start, standin):
    client = start()
    for name in ("Annabel", "Roberto"):
        client.chat([m | {"name": name} if m["role"] == "user" else m for m in [system(), *chat(30), user()]])
    assert "Annabel" in standin.turns[0].text
    assert "Annabel" not in standin.turns[1].text


@pytest.mark.parametrize("label", [{}, {"x-conversation-id": "chat-1"}], ids=["no label", "one label"])
def test_users_who_open_alike_have_their_own_conversations(start, label):
    client = start()
    for name in ("ann", "bob"):
        client.chat([user("Hi"), assistant("Hello!"), QUESTION], label, user=name)
    until(lambda: len(client.events) == 2)
    assert len({event.subject.id for event in client.events}) == 2


def test_nameless_users_who_open_alike_each_get_a_summary(start, standin):
    client = start({"summary_model": "model"})
    for n in range(5):
        client.chat([user("Hi"), assistant("Hello!"), user(big(2200, f"order{n}")), assistant(), user()])
    until(lambda: len(standin.side_calls) == 5)


# The promise, as a property

SECRET = re.compile(r"SECRET\w+")
PLACES = ["said", "answered", "argument", "result", "name", "typed focus", "focus header", "forced focus"]


def branch(person, places):
    """One person's messages after the shared opening, and their headers on each turn. Only the secrets differ."""
    messages, once, always = [], {}, {}
    for n, place in enumerate(places):
        secret = f"SECRET{person}{n}"
        at = {place: secret}
        if place == "typed focus":
            messages += [user(f"/context compact {secret}"), assistant("Folded.")]
        elif place == "focus header":
            always = {"x-compaction-summary-focus": secret}
        elif place == "forced focus":
            once[len(messages) + 1] = FORCE | {"x-compaction-summary-focus": secret}
            at["said"] = secret  # or two people without a `user` would send the same request, and be one
        messages += [
            user(f"Log in as {at.get('said', 'usual')}.") | ({"name": secret} if place == "name" else {}),
            calls("login", password=at.get("argument", "none")),
            result(f"{big(300, f'log{n}')}\nToken: {at.get('result', 'none')}"),
            assistant(f"Logged in with {at.get('answered', 'ease')}."),
        ]
    return messages, lambda length: always | once.get(length, {})


async def prompts_of_two(dialect, policy, opening, places, named, folder):
    """Every body that the provider is sent for each of two people, who take turns. A summary repeats every secret."""
    format, received = FORMATS[dialect.NAME], []

    async def answer(url, headers, raw):
        if not raw:
            return Whole(404)
        received.append(raw.decode())
        body, reply = json.loads(raw), replies.Reply(f"## Decisions\n- Keep {SECRET.findall(raw.decode())}.")
        made = {"chat": replies.completion, "responses": replies.response}.get(dialect.NAME)
        return Whole(200, wire.encode(made(body, reply, 0, 0) if made else replies.message(body, reply, 0, 0, "")))

    async def respond(reply):
        assert "error" not in reply.turn.degraded

    context = {"window": 2500, "summary_model": "m", **policy}
    config = Settings(upstream="http://127.0.0.1:9/v1", context=context, full_commands=True)
    store = open_store(f"sqlite:///{folder}/state.db", 600)
    replicas = [Gateway(config, store, (), Simulated(answer)) for _ in range(2)]
    key, seen = {"authorization": secrets.token_hex(8)}, {"ann": [], "bob": []}
    branches = {person: branch(person, places) for person in seen}
    requests = {person: turns([*opening, *branches[person][0]]) for person in seen}
    for n in range(len(turns(opening)), len(requests["ann"])):
        for person in seen:
            messages, replica = requests[person][n], replicas[n % 2]
            body = format.convert({"model": "m", "max_tokens": 200, "messages": messages})
            body |= {"metadata": {"user_id": person}} if named else {}
            headers = key | branches[person][1](len(messages) - len(opening))
            await replica.handle(Incoming(dialect, json.dumps(body).encode(), headers), respond)
            await replica.settled()
            seen[person] += received
            received.clear()
    for part in (*replicas, store):
        await part.close()
    return seen


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.NAME)
@settings(max_examples=8)
@given(
    exchanges=st.integers(8, 18),
    places=st.lists(st.sampled_from(PLACES), min_size=2, max_size=5),
    named=st.booleans(),
)
def test_no_prompt_holds_another_persons_text(dialect, strategy, tmp_path_factory, exchanges, places, named):
    opening, folder = [system(), *chat(exchanges)], tmp_path_factory.mktemp("private")
    seen = asyncio.run(prompts_of_two(dialect, {"strategy": strategy}, opening, places, named, folder))
    for person, bodies in seen.items():
        assert bodies
        assert [secret for secret in SECRET.findall("".join(bodies)) if person not in secret] == []
