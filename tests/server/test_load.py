"""Clients that send too much, stall or stop reading, and what that may cost the others."""

import asyncio
import contextlib
import gzip
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from foldline.dialects.parsing.reader import Reader
from foldline.server import running
from tests.histories import user
from tests.programs import until
from tests.standin import END, always, body, chunk, completion, opened

PATH = "/v1/chat/completions"


def of_size(size):
    """Its bulk is in a field that is not counted, so it needs no fold."""
    return json.dumps(body([user()], padding="x" * size)).encode()


def head(length, path=PATH):
    return f"POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n".encode()


@contextlib.contextmanager
def sent(client, data):
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30) as connection:
        connection.sendall(data)
        yield connection


def all_of(connection):
    """Up to where Foldline closes it."""
    with connection.makefile("rb") as answer:
        return answer.read()


@contextlib.contextmanager
def held_upstream(standin, client, content):
    release, seen = threading.Event(), len(standin.turns)

    async def hold(*_):
        standin.on_turn = None
        await asyncio.to_thread(release.wait, 60)

    standin.on_turn = hold
    with ThreadPoolExecutor() as pool:
        response = pool.submit(client.post, PATH, content=content)
        try:
            until(lambda: len(standin.turns) > seen)
            yield
        finally:
            release.set()
        assert response.result().status_code == 200


def test_past_the_budget_a_large_body_gets_a_503_and_a_small_one_is_served(start, standin):
    client, large = start(limits={"in_flight": "5MB"}), of_size(2 << 20)
    with held_upstream(standin, client, large):
        for content, headers in [
            (large, {}),
            (iter([large]), {}),
            (gzip.compress(large), {"content-encoding": "gzip"}),
        ]:
            refused = client.post(PATH, content=content, headers=headers)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            assert "limits.in_flight" in refused.json()["error"]["message"]
        with sent(client, head(len(large))) as before_its_body:
            assert before_its_body.recv(12) == b"HTTP/1.1 503"
        assert client.post(PATH, content=of_size(1 << 20)).status_code == 200
    assert client.post(PATH, content=large).status_code == 200
    assert 'foldline_refusals_total{code="overloaded"} 4' in client.get("/metrics").text


def test_however_a_request_ends_its_bytes_are_given_back(start):
    client, large = start(limits={"in_flight": "1kB"}), of_size(100_000)  # which only a lone body passes
    assert client.post(PATH, content=large[:-1]).status_code == 400
    assert client.post(PATH, content=large, headers={"content-encoding": "gzip"}).status_code == 400
    with sent(client, head(len(large)) + large[:50_000]):
        for _ in range(3):  # each takes a few turns of the event loop, in which those bytes are read
            client.get("/healthz")
        assert client.post(PATH, content=of_size(1000)).status_code == 503
    until(lambda: client.post(PATH, content=large).status_code == 200)


@pytest.mark.parametrize("path", [PATH, "/v1/files"])
def test_an_upload_that_stalls_gets_a_408_and_is_closed(start, path):
    with sent(start(client_timeout=0.2), head(1000, path) + b"{") as connection:
        answer = all_of(connection)
    assert answer.startswith(b"HTTP/1.1 408")
    assert b"client_timeout" in answer


@pytest.mark.parametrize("data", [b"", b"POST /v1/chat", b"GET /healthz HTTP/1.1\r\n\r\n"])
def test_a_connection_that_never_finishes_its_headers_is_closed(start, monkeypatch, data):
    monkeypatch.setattr(running, "KEEP_ALIVE_SECONDS", 1)
    with sent(start(), data) as connection:
        if data.endswith(b"\n"):
            connection.recv(1)
            connection.sendall(b"GET /hea")
        assert all_of(connection).count(b"200 OK") == data.endswith(b"\n")


def test_a_stream_that_nobody_reads_is_ended_upstream_too(start, standin, caplog):
    ended, content = threading.Event(), json.dumps(body([user()], stream=True)).encode()

    async def endless(request, _):
        stream = await opened(request)
        try:
            while True:
                await stream.write(chunk("word " * 10_000))
        finally:
            ended.set()

    standin.on_turn = endless
    with sent(start(client_timeout=0.5), head(len(content)) + content):
        assert ended.wait(30)
    assert "client_timeout" in caplog.text


def test_a_whole_answer_that_nobody_reads_is_dropped(start, standin, caplog):
    standin.on_turn, content = always(completion, "x" * (30 << 20)), of_size(0)
    with sent(start(client_timeout=0.5), head(len(content)) + content) as connection:
        until(lambda: "was dropped" in caplog.text)
        assert len(all_of(connection)) < 30 << 20


def test_a_model_may_think_for_longer_than_a_client_may_stall(start, standin):
    async def slowly(request, _):
        stream = await opened(request)
        await stream.write(chunk("x" * (8 << 20)))
        await asyncio.sleep(3)
        await stream.write(END)
        return stream

    standin.on_turn = slowly
    assert start(client_timeout=2).chat([user()], stream=True).content.endswith(END)


def test_a_turn_does_not_wait_for_the_threads_of_larger_requests(start, monkeypatch):
    client, read, release, stuck = start(), Reader.read, threading.Event(), []

    def endless_if_large(reader, dialect, content, *rest):
        if len(content) > 600_000:
            stuck.append(content)
            release.wait(60)
        return read(reader, dialect, content, *rest)

    monkeypatch.setattr(Reader, "read", endless_if_large)
    with contextlib.ExitStack() as stack:
        stack.callback(release.set)
        large = of_size(600_000)
        for _ in range(40):  # more than any one pool has threads
            stack.enter_context(sent(client, head(len(large)) + large))
        until(lambda: stuck)
        for size in (40_000, 400_000):
            assert client.post(PATH, content=of_size(size), timeout=30).status_code == 200


@pytest.mark.parametrize("path", [PATH, "/v1/embeddings"])
def test_a_body_of_millions_of_values_is_refused_unparsed(start, standin, path):
    client = start(upstreams={"other": {"url": standin.url, "models": "other"}})
    content = b'{"messages": [{"role": "user"}], "a": [%s[]]}' % (b"[]," * 3_000_000)
    response = client.post(path, content=content, headers={"content-type": "application/json"})
    assert (response.status_code, "limits.values" in response.text) == (400, True)
    assert client.post(PATH, json=body([user()], text='[],\\"' * 1_000_000)).status_code == 200
