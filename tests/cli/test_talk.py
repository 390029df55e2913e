"""The chat's requests, and what is left of its history when one fails."""

import json

import httpx
import pytest

from foldline.cli.chat.talk import ChatSession, only_model
from foldline.core.errors import InputError, UpstreamError
from tests.standin import END, chunk

URL = "http://127.0.0.1:3653/v1"
HELLO = {"role": "user", "content": "Hello"}


@pytest.fixture
def http(respx_mock):
    with httpx.Client(base_url=URL, trust_env=False, verify=False) as client:
        yield client


@pytest.fixture
def completions(respx_mock):
    return respx_mock.post(f"{URL}/chat/completions")


def stream(*pieces):
    """An exception among the pieces is raised when the reader gets to it."""

    def content():
        for piece in pieces:
            if isinstance(piece, Exception):
                raise piece
            yield piece

    return httpx.Response(200, headers={"content-type": "text/event-stream"}, content=content())


def said(text):
    return {"role": "assistant", "content": text}


def test_an_answer_split_at_every_byte_is_shown_whole_and_sent_back(http, completions):
    events = 'data: {"choices": [{"delta": {"content": "Grüß"}}]}\n\n'.encode() + chunk(" dich") + END
    completions.side_effect = [stream(*(bytes([byte]) for byte in events)), stream(chunk("Bye"), END)]
    talk, shown = ChatSession(http, "model"), []
    talk.send("Hello", shown.append)
    talk.send("Hello", shown.append)
    assert shown == ["Grüß", " dich", "Bye"]
    assert json.loads(completions.calls.last.request.content)["messages"] == [HELLO, said("Grüß dich"), HELLO]


def test_a_server_that_does_not_stream_is_understood(http, completions):
    completions.respond(json={"choices": [{"message": said("Hi"), "finish_reason": "stop"}]})
    shown = []
    ChatSession(http, "model").send("Hello", shown.append)
    assert shown == ["Hi"]


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        (httpx.Response(401, json={"error": {"message": "Bad key."}}), "HTTP 401: Bad key. Set OPENAI_API_KEY"),
        (httpx.Response(429, json={"error": "Slow down."}), "HTTP 429: Slow down."),
        (httpx.Response(404, json={"detail": "No such path."}), "HTTP 404: No such path."),
        (httpx.Response(502, html="<h1>nginx</h1>"), "HTTP 502: Bad Gateway"),
        (stream(END), "the model's answer held no text"),
        (httpx.ConnectError("refused"), "the connection to 127.0.0.1:3653 failed: refused"),
    ],
)
def test_a_failure_before_the_first_word_leaves_the_history_empty(http, completions, outcome, message):
    completions.side_effect = [outcome]
    talk = ChatSession(http, "model")
    with pytest.raises(UpstreamError, match=message):
        talk.send("Hello", pytest.fail)
    assert talk.history == []


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (b"", "the answer broke off"),
        (b'data: {"choices": [{"del', "the answer broke off"),
        (b'data: {"error": {"message": "Overloaded."}}\n\n', "Overloaded."),
        (httpx.ReadError("reset"), "failed: reset"),
    ],
)
def test_a_stream_that_breaks_keeps_what_was_shown(http, completions, ending, message):
    completions.side_effect = [stream(chunk("Hi"), ending)]
    talk, shown = ChatSession(http, "model"), []
    with pytest.raises(UpstreamError, match=message):
        talk.send("Hello", shown.append)
    assert (shown, talk.history) == (["Hi"], [HELLO, said("Hi")])


def test_the_only_model_is_chosen(http, respx_mock):
    respx_mock.get(f"{URL}/models").respond(json={"data": [{"id": "a"}]})
    assert only_model(http) == "a"


@pytest.mark.parametrize(
    ("outcome", "error", "message"),
    [
        (httpx.Response(200, json={"data": [{"id": "b"}, {"id": "a"}]}), InputError, "--model, such as: a, b$"),
        (httpx.Response(404), InputError, "choose a model with --model$"),
        (httpx.Response(403), UpstreamError, "HTTP 403: Forbidden"),
        (httpx.ConnectTimeout("timed out"), UpstreamError, "failed: timed out"),
    ],
)
def test_without_a_single_model_it_says_why(http, respx_mock, outcome, error, message):
    respx_mock.get(f"{URL}/models").side_effect = [outcome]
    with pytest.raises(error, match=message):
        only_model(http)
