"""What the model reads, and what the client sees, when the provider holds the history."""

import asyncio
import json
import threading

import pytest
from aiohttp import web

from tests.chains.provider import App, as_events, events_of, response_of, text_of
from tests.histories import big, user
from tests.standin import action, opened

STYLES = ["chain", "references"]
TRAIN = "Your train is the 08:12 to Ghent."


@pytest.mark.parametrize("kind", ["openai", "ollama", "llama.cpp"])
@pytest.mark.parametrize("style", STYLES)
def test_three_windows_are_served_by_two_replicas_and_early_facts_are_kept(start, provider, style, kind):
    provider.kind, app = kind, App(start(), start(), style=style)
    app.say("My locker code is 4417.", TRAIN)
    app.talk(40)
    assert provider.folds == app.actions.count("compacted") >= 4
    app.say("Which train did you say, to Ghent?")
    assert "4417" in provider.prompts[-1].text
    assert "08:12" in provider.prompts[-1].text
    assert provider.refused == app.degraded == []
    assert len(provider.prompts) == len(app.sent)


@pytest.mark.parametrize("style", STYLES)
def test_the_provider_gets_the_clients_bytes_until_a_fold(start, provider, style):
    app = App(start(), start(), style=style)
    app.talk(12)
    fold = app.actions.index("compacted")
    assert fold > 5
    assert [prompt.raw for prompt in provider.prompts[:fold]] == app.sent[:fold]


def test_a_fold_starts_a_short_chain_and_later_requests_pass_as_they_are(start, provider):
    app = App(start(), start())
    app.talk(25)
    for prompt, sent, what in zip(provider.prompts, app.sent, app.actions, strict=True):
        assert "previous_response_id" not in prompt.body if what == "compacted" else prompt.raw == sent
    assert {"compacted", "reused"} <= set(app.actions)


@pytest.mark.parametrize("stream", [False, True])
def test_the_client_sees_the_parent_that_it_sent(start, provider, stream):
    app = App(start())
    app.talk(6)
    answer = app.post("Go on.", stream=stream, previous_response_id=app.parent)
    app.headers = {"x-compaction-force": "true"}
    folded = app.post("Go on.", stream=stream)
    assert (action(answer), action(folded)) == ("none", "compacted")
    shown = [event["response"] for event in events_of(folded) if "response" in event] if stream else [folded.json()]
    assert [response["previous_response_id"] for response in shown] == [app.parent] * (3 if stream else 1)


@pytest.mark.parametrize("kind", ["openai", "ollama"])
@pytest.mark.parametrize("back_to", [3, 12], ids=["before a fold", "after a fold"])
def test_a_branch_gets_only_its_own_past(start, provider, back_to, kind):
    provider.kind, app = kind, App(start(), start())
    app.talk(back_to, "shared")
    fork = app.parent
    app.say("The vault's word is quince.", "I will remember quince.")
    app.talk(20, "abandoned")
    app.parent, abandoned = fork, len(provider.prompts)
    app.talk(15, "second")
    app.say("What is the vault's word?")
    assert f"shared{back_to - 1} 0 holds" in provider.prompts[abandoned].text
    assert not any(word in prompt.text for prompt in provider.prompts[abandoned:] for word in ("quince", "abandoned"))


def test_instructions_do_not_carry_over_but_a_system_message_does(start, provider):
    app = App(start())
    app.say([{"role": "developer", "content": "Answer in Dutch."}, user("Hello.")], instructions="Be curt.")
    app.talk(15)
    assert provider.folds
    assert provider.prompts[-1].items[0]["content"] == "Answer in Dutch."
    assert not any(b"Be curt." in prompt.raw for prompt in provider.prompts[1:])


@pytest.mark.parametrize("style", STYLES)
def test_commands_are_answered_and_the_provider_never_sees_them_or_their_ids(start, provider, style):
    app = App(start(), start(), style=style)
    app.say("/context stats")
    app.talk(6)
    assert "Context: " in text_of(app.say("/context stats", stream=True)["output"][0])
    app.say("Go on.")
    assert provider.folds == 0
    assert "Folded" in text_of(app.say("/context compact")["output"][0])
    app.say("And now?")
    assert provider.prompts[-1].tokens < provider.prompts[-2].tokens
    app.say("/context clear")
    app.say("A new topic.")
    assert provider.prompts[-1].text == "A new topic."
    assert not any("/context" in prompt.text for prompt in provider.prompts)
    assert provider.refused == app.degraded == []


def test_what_is_recalled_goes_ahead_of_the_new_message_in_the_same_chain(start, provider):
    app = App(start())
    app.say("Plan my trip.", f"{big(200, 'x')}\n\n{TRAIN}\n\n{big(200, 'y')}")
    while app.actions.count("compacted") < 3:
        app.talk(1, f"t{len(app.sent)}_")
    parent = app.parent
    app.say("Which train did you say, to Ghent?")
    app.say("Thanks.")
    asked, thanked = provider.prompts[-2:]
    assert (asked.body["previous_response_id"], len(asked.body["input"])) == (parent, 1)
    assert b"08:12" in asked.raw
    assert thanked.raw == app.sent[-1]


def test_an_overflow_is_cured_by_a_fold(start, provider):
    provider.window, app = 1500, App(start())
    app.talk(12)
    assert "recovered" in app.actions


def test_an_id_that_the_chain_holds_is_not_sent_twice(start, provider):
    app = App(start())
    app.say("Hello.")
    output = app.say("Again.")["output"]
    app.say([{"type": "item_reference", "id": output[0]["id"]}, output[1], user("Go on.")])
    assert provider.prompts[-1].body["input"] == [user("Go on.")]


def test_a_request_may_bring_no_input(start, provider):
    app = App(start())
    app.say("Hello.", "Hi.")
    assert action(app.post([])) == "none"
    assert provider.prompts[-1].raw == app.sent[-1]


def test_a_response_that_ran_in_the_background_joins_its_chain(start, provider):
    app = App(start(), start())
    app.talk(10)
    assert app.say("Look it up.", TRAIN, background=True)["status"] == "queued"
    app.say("Thanks.")
    assert provider.prompts[-1].raw == app.sent[-1]
    app.talk(12, "b")
    app.say("Which train did you say, to Ghent?")
    assert "08:12" in provider.prompts[-1].text
    assert provider.refused == app.degraded == []


def test_a_preview_shows_what_would_be_forwarded(start, provider):
    client = start()
    app = App(client)
    app.talk(6)
    body = json.dumps({"model": "model", "input": "Go on.", "previous_response_id": app.parent}).encode()
    assert client.post("/foldline/preview/responses", content=body).content == body
    folded = client.post("/foldline/preview/responses", content=body, headers={"x-compaction-force": "true"}).json()
    assert "previous_response_id" not in folded
    assert "Question a0." in json.dumps(folded["input"][0])


@pytest.mark.parametrize("kind", ["ollama", "llama.cpp"])
def test_a_server_that_gives_responses_back_but_takes_no_parent_is_sent_the_history(start, provider, standin, kind):
    async def claims_to_store(request, seen):
        answer = await provider.on_other(request, seen)
        if answer is not None:
            answer.body = answer.body.replace(b'"store": false', b'"store": true')
        return answer

    provider.kind, provider.gives_back, app = kind, True, App(start())
    standin.on_other = claims_to_store
    app.say("My locker code is 4417.")
    app.say("What is it?", stream=True)
    assert "4417" in provider.prompts[-1].text
    assert len(provider.prompts) + len(provider.refused) == 3


def test_two_conversations_to_which_the_server_gave_one_id_stay_apart(start, provider):
    provider.kind, client = "ollama", start()
    first, second = App(client), App(client)
    first.say("I am Ada.", stream=True)
    second.say("I am Bo.")
    first.say("Who am I?")
    assert "Ada" in provider.prompts[-1].text
    assert "Bo" not in provider.prompts[-1].text
    events = events_of(first.answers[0])
    item_ids = {event["item_id"] for event in events if "item_id" in event}
    assert item_ids == {events[-1]["response"]["output"][1]["id"]}


@pytest.mark.parametrize(
    "field", [{"conversation": "conv_1"}, {"context_management": [{"type": "compaction"}]}], ids=str
)
def test_a_history_that_the_provider_manages_is_relayed_with_advice(start, provider, field):
    client = start()
    app = App(client)
    for _ in range(2):
        app.say("Hello.", **field)
    assert (app.actions, app.degraded) == (["bypassed"] * 2, [])
    assert [prompt.raw for prompt in provider.prompts] == app.sent
    assert [advice["code"] for advice in client.get("/foldline/api/totals").json()["advice"]] == ["relayed"]


def test_shadow_mode_forwards_every_byte_and_reports_the_fold(start, provider):
    provider.window, client = 100_000, start({"shadow": True})
    app = App(client)
    app.talk(12)
    assert [prompt.raw for prompt in provider.prompts] == app.sent
    assert any(event.cause for event in client.events)


def test_each_event_reaches_the_client_before_the_next_is_sent(start, provider, standin):
    app, seen_by_client = App(start()), threading.Semaphore(0)
    app.say("Hello.")

    async def in_step(request, seen):
        if request.method != "POST":
            return await provider.on_other(request, seen)
        _, events = provider.answer("POST", request.path, {}, seen.headers, seen.raw)
        stream = await opened(request)
        await stream.write(as_events(events[:3]))
        for event in events[3:]:
            assert await asyncio.to_thread(seen_by_client.acquire, timeout=30)
            data = as_events([event]).replace(b"\n", b"\r\n")
            await stream.write(data[:20])
            await stream.write(data[20:])
        return stream

    standin.on_other, kinds = in_step, []
    body = {"model": "model", "temperature": 1, "input": "Go on.", "previous_response_id": app.parent, "stream": True}
    with app.replicas[0].stream("POST", "/v1/responses", json=body) as answer:
        for line in answer.iter_lines():
            if line.startswith("data: "):
                kinds.append(json.loads(line[6:])["type"])
                if len(kinds) >= 3:
                    seen_by_client.release()
    assert kinds[-1] == "response.completed"


def test_a_stream_whose_last_event_has_no_output_is_kept_from_its_items(start, provider, standin):
    async def without_output(request, seen):
        if request.method != "POST":
            return await provider.on_other(request, seen)
        *events, last = provider.answer("POST", request.path, {}, seen.headers, seen.raw)[1]
        last["response"] = last["response"] | {"output": []}
        return web.Response(body=as_events([*events, last]).rstrip(), content_type="text/event-stream")

    provider.kind, standin.on_other, app = "llama.cpp", without_output, App(start())
    app.say("Which train?", TRAIN, stream=True)
    response_of(app.post("Thanks.", stream=True))
    assert TRAIN in provider.prompts[-1].text


def test_tools_that_are_shortened_do_not_break_the_chain(start, provider):
    schema = {"type": "object", "properties": {"path": {"type": "string", "description": big(60)}}}
    tools = [{"type": "function", "name": f"tool{n}", "description": big(40), "parameters": schema} for n in range(40)]
    app = App(start(), start())
    for n in range(5):
        app.say(f"Question {n}.", tools=tools)
    assert all(len(json.dumps(prompt.body["tools"])) < len(json.dumps(tools)) for prompt in provider.prompts)
    assert [len(prompt.body["input"]) for prompt in provider.prompts] == [1] * 5
    assert provider.folds == 0
