"""When the upstream refuses a prompt all the same, and when it only seems to."""

import asyncio
import json

import pytest
from aiohttp import web

from tests.histories import assistant, big, chat, system, tool_loop, user
from tests.programs import until
from tests.standin import END, action, always, chunk, completion, error, opened, size_of, too_long

LONG = [system(), *chat(60), user("And now?")]
LONGER = [*LONG, assistant(), user()]


def budget(response):
    return int(response.headers["x-compaction-budget"])


def refusing(standin, respond):
    async def handle(_, seen):
        return respond() if size_of(seen.messages) > standin.window else None

    standin.listed, standin.on_turn = 100_000, handle


def test_a_stated_limit_is_recovered_from_and_remembered_for_that_caller_alone(start, standin):
    standin.listed, client = 100_000, start()
    response = client.chat(LONG)
    assert (response.status_code, action(response), budget(response)) == (200, "recovered", 3000)
    assert action(client.chat([user("Another."), *LONG[2:]])) == "compacted"
    assert standin.overflows == 1
    assert budget(client.chat([user()], {"authorization": "Bearer sk-other"})) == 92_000


def test_an_unknown_model_goes_as_it_is_with_a_warning_until_its_limit_is_learned(start, standin, caplog):
    standin.listed, client = None, start()
    short = client.chat([user()])
    assert (action(short), short.headers["x-compaction-degraded"]) == ("none", "window_unknown")
    assert "x-compaction-budget" not in short.headers
    assert action(client.chat(LONG)) == "recovered"
    assert "x-compaction-degraded" not in client.chat(LONGER).headers


def test_an_overflow_without_figures_is_recovered_from_by_folding_deeper(start, standin):
    refusing(standin, lambda: error("Your input exceeds the context window of this model."))
    client = start()
    assert [action(client.chat(history)) for history in (LONG, LONGER)] == ["recovered", "reused"]


def test_a_lower_bound_is_not_taken_for_the_size(start, standin):
    message = (
        "This model's maximum context length is 4000 tokens. However, your prompt contains at least 4001 input tokens"
    )
    refusing(standin, lambda: error(message))
    assert (action(start().chat([*chat(120), user()])), len(standin.turns)) == ("recovered", 2)


def test_an_overflow_inside_a_200_is_recovered_unseen(start, standin):
    refusing(standin, lambda: error(too_long(4000, 7000), status=200))
    response = start().chat(LONG)
    assert (action(response), response.json()["choices"][0]["message"]["content"]) == ("recovered", "Done.")


def test_an_overflow_at_the_start_of_a_stream_is_recovered_unseen(start, standin):
    failure = f"data: {json.dumps({'error': {'message': too_long(4000, 7000)}})}\n\n".encode()
    events = b": waiting\n\n" + chunk("", role="assistant") + failure
    refusing(standin, lambda: web.Response(body=events, content_type="text/event-stream"))
    response = start().chat(LONG, stream=True)
    assert (action(response), response.content) == ("recovered", chunk(role="assistant") + chunk("Done.") + END)


def test_an_operators_own_pattern_marks_an_overflow(start, standin):
    refusing(standin, lambda: error("E4711: zu lang"))
    assert start().chat(LONG).status_code == 400
    assert action(start(overflow_patterns="E4711").chat(LONG)) == "recovered"


def test_the_tries_are_bounded_and_the_last_error_is_passed_on(start, standin):
    standin.listed, standin.on_turn = 100_000, always(error, "Context size has been exceeded")
    response = start({"compression_max_attempts": 2}).chat(LONG)
    assert (response.status_code, len(standin.turns)) == (400, 2)
    assert response.json()["error"]["message"] == "Context size has been exceeded"


@pytest.mark.parametrize(
    ("status", "message", "fields"),
    [
        (413, "Request too large on tokens per minute (TPM): Limit 2000, Requested 7000, please reduce it.", {}),
        (400, "max_tokens cannot exceed the configured model output limit of 2000", {"max_tokens": 3000}),
        (400, "Please reduce the length of the messages or completion.", {"max_tokens": 100_000}),
    ],
)
def test_what_no_fold_could_cure_is_passed_on_and_teaches_nothing(start, standin, status, message, fields):
    standin.listed, standin.on_turn, client = 100_000, always(error, message, status), start()
    response = client.chat(LONG, **fields)
    assert (response.status_code, action(response), len(standin.turns)) == (status, "none", 1)
    assert budget(client.chat([user()])) == 92_000


@pytest.mark.parametrize("policy", [{"strategy": "off"}, {"shadow": True}, {"auto_compact": False}], ids=str)
def test_a_policy_that_does_not_fold_passes_an_overflow_on(start, standin, policy):
    assert (start(policy).chat(LONG).status_code, len(standin.turns)) == (400, 1)


def test_a_hungrier_tokenizer_causes_no_second_overflow(start, standin):
    standin.hunger = 1.25
    start({"threshold": 1, "reserve": 50}).play([user(), *tool_loop(50, tokens=200)])
    assert standin.overflows <= 1


def test_a_server_that_truncates_silently_is_reported_and_then_not_sent_what_it_would_cut(start, standin):
    standin.on_turn, client = always(completion, tokens=512), start()
    assert client.chat([user(big(2200))]).headers["x-compaction-degraded"] == "truncated"
    response = client.chat([system(big(4000)), user(big(100))])
    assert (response.json()["error"]["code"], len(standin.turns)) == ("context_length_exceeded", 1)
    assert "in system messages, 3 in tools and 102 in the latest message" in response.text
    assert client.chat([system(big(3500)), user(big(100))]).status_code == 200


def test_a_streams_provisional_usage_is_not_taken_for_truncation(start, standin):
    async def counting_up(request, _):
        stream = await opened(request)
        await stream.write(b'data: {"choices": [], "usage": {"prompt_tokens": 500}}\n\n' + chunk("One"))
        await asyncio.sleep(0.1)
        await stream.write(b'data: {"choices": [], "usage": {"prompt_tokens": 2000}}\n\n' + END)
        return stream

    standin.on_turn, client = counting_up, start()
    assert "x-compaction-degraded" not in client.chat([user(), user(big(2000))], stream=True).headers
    (turn,) = until(lambda: client.events)
    assert (turn.usage.input, turn.degraded) == (2000, ())
    assert "Message" not in repr(turn)


def test_an_overflow_without_figures_that_no_fold_cures_teaches_nothing(start, standin):
    standin.listed, standin.on_turn, client = 100_000, always(error, "Context size has been exceeded"), start()
    client.chat(LONG)
    assert budget(client.chat([user()])) == 92_000
