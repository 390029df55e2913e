"""What is not Foldline's business arrives as it was sent, in both directions."""

import asyncio
import gzip
import json
import socket
import threading

import httpx
import openai
import pytest
from aiohttp import web

from tests.histories import chat, user
from tests.programs import free_port, until
from tests.standin import END, action, always, body, chunk, completion, error, opened

HELLO = [*chat(1), user("Hello.")]


def sdk(client):
    return openai.OpenAI(base_url=f"{client.origin}/v1", api_key="sk-caller", max_retries=0)


def streamed(client):
    return sdk(client).chat.completions.create(model="model", messages=HELLO, seed=1, stream=True)


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/chat/completions", "/v1//chat/completions/"])
def test_a_short_request_keeps_its_bytes_and_headers_but_for_foldlines_own(start, standin, path):
    raw = b'{ "seed":12345678901234567890123, "model":"model",\n"messages":[ {"role":"user","content":"\\ud83d"} ]}'
    ours = {"x-compaction-strategy": "truncate", "x-tenant-id": "a", "x-conversation-id": "c"}
    theirs = {"traceparent": "00-ab-cd-01", "x-title": "An app"}
    response = start().post(path, content=raw, headers=ours | theirs, params={"a": "b c"})
    (seen,) = standin.turns
    assert (seen.raw, seen.url, seen.headers["authorization"]) == (
        raw,
        "/v1/chat/completions?a=b+c",
        "Bearer sk-caller",
    )
    assert theirs.items() <= seen.headers.items()
    assert not ours.keys() & seen.headers.keys()
    assert (action(response), response.headers["x-conversation-id"]) == ("none", "c")


def test_a_header_that_is_given_twice_keeps_both_values(start, standin):
    start().chat(HELLO, [("anthropic-beta", "one"), ("anthropic-beta", "two")])
    assert standin.turns[0].headers["anthropic-beta"] == "one, two"


def test_an_error_keeps_its_status_body_and_rate_limit_headers(start, standin):
    headers = {"retry-after": "7", "x-ratelimit-remaining-tokens": "0", "x-request-id": "req_1"}
    standin.on_turn = always(web.Response, status=429, body=b'{"error": {"message": "Slow down."}}', headers=headers)
    response = start().chat(HELLO)
    assert (response.status_code, response.content) == (429, b'{"error": {"message": "Slow down."}}')
    assert headers.items() <= response.headers.items()


def test_the_sdk_gets_its_answer_and_usage_streamed_or_not(start, standin):
    client = start()
    answer = sdk(client).chat.completions.create(model="model", messages=HELLO, seed=1)
    assert (answer.choices[0].message.content, answer.usage.completion_tokens) == ("Done.", 2)
    assert "".join(part.choices[0].delta.content or "" for part in streamed(client)) == "Done."
    assert "stream_options" not in standin.turns[-1].body


@pytest.mark.parametrize("status", [200, 404])
def test_a_compressed_answer_is_not_mislabelled(start, standin, status):
    compressed = {"body": gzip.compress(b'{"a": 1}'), "headers": {"content-encoding": "gzip"}, "status": status}
    standin.on_turn = standin.on_other = always(web.Response, **compressed)
    client = start()
    assert client.chat(HELLO).json() == client.get("/v1/files").json() == {"a": 1}


def test_each_byte_of_a_stream_is_relayed_before_the_next_is_sent(start, standin):
    pieces = [b": keep-alive\n\n" + chunk("One"), chunk("Two")[:17], chunk("Two")[17:], b": a comment\r\n\r\n", END]
    arrived = threading.Semaphore(0)

    async def slowly(request, _):
        stream = await opened(request)
        for piece in pieces:
            await stream.write(piece)
            await asyncio.to_thread(arrived.acquire, timeout=60)
        return stream

    standin.on_turn, received = slowly, []
    with start().stream("POST", "/v1/chat/completions", json=body(HELLO, stream=True)) as response:
        for piece in response.iter_raw():
            received.append(piece)
            arrived.release()
    assert received == pieces
    assert response.headers["x-accel-buffering"] == "no"


def test_opening_events_are_released_when_no_output_follows_for_a_while(start, standin, monkeypatch):
    monkeypatch.setattr("foldline.gateway.forward.answers.HOLD_SECONDS", 0.05)
    arrived = threading.Event()

    async def thinking(request, _):
        stream = await opened(request)
        await stream.write(chunk(role="assistant"))
        await asyncio.to_thread(arrived.wait, 60)
        await stream.write(chunk("Late.") + END)
        return stream

    standin.on_turn = thinking
    parts = streamed(start())
    assert next(parts).choices[0].delta.role == "assistant"
    arrived.set()
    assert next(parts).choices[0].delta.content == "Late."


@pytest.mark.parametrize(("stream", "sent"), [(False, None), (True, None), (True, b""), (True, chunk("One"))])
def test_hanging_up_cancels_the_upstreams_call(start, standin, stream, sent):
    waiting, cancelled = threading.Event(), threading.Event()

    async def endless(request, _):
        try:
            if sent is not None:
                await (await opened(request)).write(sent)
            waiting.set()
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    standin.on_turn, client = endless, start()
    raw = json.dumps(body(HELLO, stream=stream)).encode()
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
        connection.sendall(b"POST /v1/chat/completions HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(raw), raw))
        assert waiting.wait(60)
        if sent:
            connection.recv(1)
    assert cancelled.wait(60)
    assert until(lambda: client.events)[0].status == (200 if sent else 499)


@pytest.mark.parametrize("cleanly", [True, False])
def test_a_stream_that_is_cut_short_never_looks_finished(start, standin, cleanly):
    async def dying(request, _):
        stream = await opened(request)
        await stream.write(chunk("Half an"))
        if not cleanly:
            await asyncio.to_thread(begun.acquire, timeout=60)
            request.transport.abort()
        return stream

    standin.on_turn, client, begun = dying, start(), threading.Semaphore(0)
    parts = streamed(client)
    begun.release()
    with pytest.raises(openai.APIError, match="upstream 'default'"):
        list(parts)
    with client.stream("POST", "/v1/chat/completions", json=body(HELLO, stream=True)) as response:
        begun.release()
        with pytest.raises(httpx.RemoteProtocolError):
            response.read()


def test_a_finished_stream_needs_no_done_line(start, standin):
    events = chunk("All.") + chunk(finish="stop").rstrip()
    standin.on_turn = always(web.Response, body=events, content_type="text/event-stream")
    assert start().chat(HELLO, stream=True).content == events


def test_an_upstream_that_is_down_gives_a_502_with_the_cause(start, caplog):
    client = start(upstream=f"http://127.0.0.1:{free_port()}/v1")
    for response in (client.chat(HELLO), client.get("/v1/models")):
        assert (response.status_code, response.json()["error"]["code"]) == (502, "upstream_unavailable")
        assert "connection refused" in response.json()["error"]["message"]
    assert caplog.text.count("connection refused") == 2


def test_an_upstream_that_is_silent_gives_a_504(start, standin):
    standin.on_turn = lambda *_: asyncio.Event().wait()
    response = start(upstream_timeout="1s").chat(HELLO)
    assert (response.status_code, response.json()["error"]["code"]) == (504, "upstream_timeout")
    assert "silent for 1 s" in response.json()["error"]["message"]


def test_the_rest_of_the_api_is_relayed(start, standin):
    standin.on_other = always(web.Response, status=201, body=b"\x00\xff", headers={"x-kept": "1"})
    client = start()
    upload = client.post("/v1/audio/transcriptions?x=%2F", files={"file": b"\xfe" * 300_000})
    assert (upload.status_code, upload.content, upload.headers["x-kept"]) == (201, b"\x00\xff", "1")
    assert standin.others[-1].url == "/v1/audio/transcriptions?x=%2F"
    assert b"\xfe" * 300_000 in standin.others[-1].raw
    client.post("/v1/embeddings", content=b'{"input":  "a"}', headers={"content-type": "application/json"})
    assert standin.others[-1].raw == b'{"input":  "a"}'
    for method, path in (("DELETE", "/v1/files/f%2F1"), ("GET", "/v1/chat/completions/id"), ("HEAD", "/v1/files")):
        assert client.request(method, path).status_code == 201
        assert (standin.others[-1].method, standin.others[-1].url) == (method, path)


def test_one_callers_cookie_does_not_reach_another(start, standin):
    async def with_cookie(*_):
        response = completion()
        response.set_cookie("secret", "1")
        return response

    standin.on_turn, client = with_cookie, start()
    client.chat(HELLO)
    client.cookies.clear()
    client.chat(HELLO)
    assert "cookie" not in standin.turns[-1].headers


def test_a_history_that_was_already_invalid_is_the_upstreams_to_refuse(start, standin):
    response = start().chat([user(), {"role": "tool", "tool_call_id": "nothing", "content": None}])
    assert (response.status_code, len(standin.turns)) == (400, 1)
    assert "a result without its call" in response.text


def test_a_path_cannot_leave_the_base_url(start, standin):
    standin.on_other = always(error, "Reached.")
    assert start().get("/v1/%2e%2e/admin").status_code == 404
    assert standin.others == []


def test_a_websocket_is_refused_so_that_the_client_falls_back(start):
    assert start().get("/v1/responses", headers={"connection": "upgrade", "upgrade": "websocket"}).status_code == 426
