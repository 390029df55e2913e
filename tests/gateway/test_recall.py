import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web

from foldline.gateway.recall import embeddings
from foldline.gateway.recall.index_cache import Indexes
from foldline.reports.events import SideCall
from tests.histories import assistant, big, calls, chat, result, system, user
from tests.standin import action, always, error, rewrites, text_of

RETRIEVE = {"strategy": "retrieve"}
BY_MEANING = RETRIEVE | {"embedding_model": "embedder"}
LOCKER = user("What is the locker code?")


def folding(fact="The locker code is 4417."):
    """A history that outgrows the window after the assistant has stated a fact."""
    return [system(), *chat(2), user(), assistant(fact), *chat(10, 400)]


def live(standin):
    return text_of(standin.turns[-1].messages[-1])


async def embed(request, seen):
    """One dimension for dogs, one for all else."""
    if request.path == "/v1/embeddings":
        dogs = ["dog" in text or "beagle" in text for text in seen.body["input"]]
        data = [{"index": n, "embedding": [float(dog), float(not dog)]} for n, dog in enumerate(dogs)]
        return web.json_response({"data": data[::-1], "usage": {"prompt_tokens": 5}})
    return None


def embedded(standin):
    return [text for seen in standin.others if seen.url == "/v1/embeddings" for text in seen.body["input"]]


@pytest.mark.parametrize(
    ("context", "recalls"),
    [
        ({}, True),
        (RETRIEVE, True),
        ({"strategy": "truncate"}, False),
        ({"strategy": "fresh", "recall": True}, True),
        ({"recall": False}, False),
    ],
)
def test_a_folded_fact_is_put_ahead_of_the_question(start, standin, context, recalls):
    start(context).play([*folding(f"{big(150)}\nthe locker opens with a code\n{big(150, 'late')}"), LOCKER])
    assert ("> the locker opens with a code" in live(standin)) == recalls
    assert live(standin).endswith(LOCKER["content"])
    assert "tools" not in standin.turns[-1].body


def test_what_was_recalled_is_forwarded_the_same_by_any_replica(start, standin):
    history = [*folding(), LOCKER]
    start(RETRIEVE).chat(history)
    start(RETRIEVE).chat(history)
    start(RETRIEVE).chat([*history, assistant(), user("And the locker code again?")])
    assert standin.turns[-1].text.count("4417") == 1
    assert rewrites(standin.turns) == 0


def test_a_retry_that_folds_recalls_again(start, standin):
    client, history = start(RETRIEVE), [*folding(), LOCKER]
    client.chat([*history[:-1], user()])
    history[-1:] = [user(), assistant(big(700)), LOCKER]
    assert action(client.chat(history)) == "reused"
    assert action(client.chat(history, {"x-compaction-force": "true"})) == "compacted"
    assert "4417" in live(standin)


def test_an_edited_history_recalls_its_own_past(start, standin):
    client = start(RETRIEVE)
    client.chat([*folding(), LOCKER])
    client.chat([*folding("The locker code is 9902."), LOCKER])
    assert "9902" in live(standin)
    assert "4417" not in standin.turns[-1].text


def test_messages_that_name_nothing_build_no_index(start, monkeypatch):
    monkeypatch.setattr(Indexes, "following", lambda *_: 1 / 0)
    client, history = start(RETRIEVE), [*folding(), user("ok, go on")]
    assert action(client.chat(history)) == "compacted"
    assert client.chat([*history[:-1], LOCKER]).headers["x-compaction-degraded"] == "error"


def test_sub_agents_that_share_a_key_and_a_prompt_share_nothing_else(start, standin):
    client = start({"intake": "slim", "intake_cap": 300})

    def work(agent):
        steps = [
            (calls("bash", command="make"), result(f"agent{agent} holds valve {n}\n{big(400)}")) for n in range(14)
        ]
        history = [system(), user("Survey the valves."), *(m for step in steps for m in step), assistant()]
        return client.play([*history, user("Who holds valve 0?")], {"x-conversation-id": "shared"}, user=str(agent))

    with ThreadPoolExecutor(4) as pool:
        responses = list(pool.map(work, range(4)))
    for agent, own in enumerate(responses):
        seen = [turn for turn in standin.turns if turn.body["user"] == str(agent)]
        assert {other for other in range(4) for turn in seen if f"agent{other}" in turn.text} == {agent}
        assert rewrites(seen) == [action(response) for response in own].count("compacted") > 0
        assert f"agent{agent} holds valve 0" in seen[-1].text


def test_vectors_find_what_shares_no_word_and_are_made_once_for_all_replicas(start, standin):
    standin.on_other = embed
    history, first = folding("I adopted a beagle."), start(BY_MEANING)
    response = first.chat([*history, user("Which dog?")])
    assert "beagle" in live(standin)
    assert "x-compaction-degraded" not in response.headers
    assert {(e.kind, e.outcome) for e in first.events if isinstance(e, SideCall)} == {("embedding", "ok")}
    assert standin.others[-1].headers["authorization"] == "Bearer sk-caller"

    made = len(embedded(standin))
    start(BY_MEANING).chat([*history, user("Which dog?"), assistant(), user("And which cat?")])
    assert embedded(standin)[made:] == ["And which cat?"]


def test_a_fold_starts_on_the_vectors_before_anything_is_asked(start, standin):
    arrived = asyncio.Event()

    async def noticing(request, seen):
        if request.path == "/v1/embeddings":
            arrived.set()
        return await embed(request, seen)

    standin.on_other, standin.on_turn = noticing, lambda *_: _wait_for(arrived)
    start(BY_MEANING).chat([*folding("I adopted a beagle."), user()])
    assert arrived.is_set()


async def _wait_for(event):
    await asyncio.wait_for(event.wait(), 20)


@pytest.mark.parametrize(
    "answer",
    [
        always(error, "Down.", 500),
        always(web.json_response, {"data": []}),
        always(web.json_response, {"data": [{"embedding": [float("nan")]}]}),
        always(web.Response, text="<html>"),
        lambda *_: asyncio.Event().wait(),
    ],
)
def test_words_serve_when_embeddings_fail_or_are_late(start, standin, monkeypatch, answer):
    monkeypatch.setattr(embeddings, "PATIENCE", 0.1)
    standin.on_other = answer
    client = start(BY_MEANING | {"window": 4000})
    for question in ("What is the locker code?", "Which locker?"):
        response = client.chat([*folding(), user(question)])
        assert "4417" in live(standin)
        assert response.headers["x-compaction-degraded"] == "embeddings"
    assert "Which locker?" not in embedded(standin)


def test_vectors_serve_again_once_a_slow_server_has_caught_up(start, standin, monkeypatch):
    monkeypatch.setattr(embeddings, "PATIENCE", 0.5)
    forwarded = asyncio.Event()

    async def busy(request, seen):
        await _wait_for(forwarded)
        return await embed(request, seen)

    async def noticing(*_):
        forwarded.set()

    standin.on_other, standin.on_turn = busy, noticing
    client, history = start(BY_MEANING | {"window": 4000}), folding("I adopted a beagle.")
    assert client.chat([*history, user("Which dog?")]).headers["x-compaction-degraded"] == "embeddings"
    tries = (client.chat([*history, user(f"Which dog{'?' * n}")]) for n in range(2, 200))
    assert any("x-compaction-degraded" not in response.headers for response in tries)
    assert "beagle" in live(standin)


def test_a_preview_recalls_and_embeds_nothing(start, standin):
    response = start(BY_MEANING).chat([*folding(), LOCKER], path="/foldline/preview")
    assert "4417" in response.text
    assert not embedded(standin)
