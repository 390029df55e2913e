"""The network between Foldline and an upstream: connections, proxies and certificates."""

import asyncio
import base64
import socket
import ssl
import time

import pytest
from aiohttp import web

from foldline.core.errors import InputError
from foldline.upstream import network
from tests.histories import user
from tests.programs import free_port, self_signed
from tests.standin import always, chunk, opened, standing_in

HELLO = [user("Hello.")]


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    for name in ("http_proxy", "https_proxy", "no_proxy", "ssl_cert_file", "ssl_cert_dir"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    network._tls.cache_clear()
    yield
    network._tls.cache_clear()


@pytest.mark.parametrize("stream", [False, True])
def test_connections_are_used_again(start, standin, stream, monkeypatch):
    monkeypatch.setattr(network, "IDLE_SECONDS", 60)
    peers = []

    async def noting(request, _):
        peers.append(request.transport.get_extra_info("peername"))

    standin.on_turn, client = noting, start()
    for _ in range(20):
        client.chat(HELLO, stream=stream).raise_for_status()
    assert len(set(peers)) < 5  # finding the window opens a few


def test_a_proxy_from_the_environment_is_used_with_its_password(start, standin, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", standin.url.removesuffix("/v1").replace("//", "//me:p%40ss@"))
    beyond = f"127.0.0.1:{free_port()}"
    assert start(upstream=f"http://{beyond}/v1").chat(HELLO).status_code == 200
    headers = standin.turns[0].headers
    assert (headers["host"], headers["authorization"]) == (beyond, "Bearer sk-caller")
    assert base64.b64decode(headers["proxy-authorization"].removeprefix("Basic ")) == b"me:p@ss"


def test_a_proxy_may_be_named_without_a_scheme(start, standin, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", standin.url.removesuffix("/v1").removeprefix("http://"))
    assert start(upstream=f"http://127.0.0.1:{free_port()}/v1").chat(HELLO).status_code == 200


@pytest.mark.parametrize("proxy", ["http://me:secret@127.0.0.1:port", "socks5://me:secret@127.0.0.1:1", "http://"])
def test_a_proxy_that_cannot_be_used_stops_the_start(start, monkeypatch, proxy):
    monkeypatch.setenv("HTTP_PROXY", proxy)
    with pytest.raises(InputError, match=r"^HTTP_PROXY: expected http://\S+$"):
        start()


@pytest.mark.parametrize("with_port", [False, True])
def test_a_host_in_no_proxy_is_reached_directly(start, standin, monkeypatch, with_port):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    assert "the proxy that the environment names cannot be reached" in start().chat(HELLO).text
    monkeypatch.setenv("NO_PROXY", standin.url.split("/")[2] if with_port else "localhost,127.0.0.1")
    assert start().chat(HELLO).status_code == 200


def test_a_proxy_that_refuses_a_tunnel_is_named_as_the_cause(start, standin, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", standin.url.removesuffix("/v1"))
    response = start(upstream=f"https://127.0.0.1:{free_port()}/v1").chat(HELLO)
    assert (response.status_code, "the proxy answered with status 404" in response.text) == (502, True)


def test_a_private_certificate_is_trusted_only_when_it_is_named(start, tmp_path, monkeypatch):
    certificate, key = self_signed(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with standing_in(tls) as standin:
        assert "its certificate is not trusted (self-signed" in start(upstream=standin.url).chat(HELLO).text
        assert standin.turns == []
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        network._tls.cache_clear()
        assert start(upstream=standin.url).chat(HELLO).status_code == 200


def test_a_header_in_another_script_arrives_whole_both_ways(start, standin):
    standin.on_turn = always(web.json_response, {}, headers={"x-title": "答え"})
    response = start().chat(HELLO, {"x-title": "Café 日本".encode()})
    assert (standin.turns[0].headers["x-title"], response.headers["x-title"]) == ("Café 日本", "答え")


def test_an_answer_that_is_not_compressed_as_it_says_is_a_502(start, standin):
    standin.on_turn = always(web.Response, body=b"not gzip", headers={"content-encoding": "gzip"})
    assert start().chat(HELLO).status_code == 502


def test_many_and_long_headers_are_passed_on(start, standin):
    headers = {f"x-{n}": "1" for n in range(140)} | {"x-long": "a" * 20_000}
    standin.on_turn = always(web.json_response, {}, headers=headers)
    assert headers.items() <= start().chat(HELLO).headers.items()


@pytest.mark.parametrize("stream", [False, True])
def test_a_malformed_chunk_ends_the_answer(start, standin, stream):
    async def garbled(request, _):
        response = await opened(request)
        await response.write(chunk(role="assistant"))
        await asyncio.sleep(0.1)
        request.transport.write(b"zz\r\n")
        await asyncio.Event().wait()

    standin.on_turn = garbled
    response = start().chat([user(), *HELLO], stream=stream)
    assert (response.status_code, "its response is malformed" in response.text) == (502, True)


@pytest.mark.parametrize("kind", ["application/json", "application/octet-stream"])
def test_an_upstream_that_does_not_read_a_large_body_gives_a_504(start, kind):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        client = start(upstream=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1", upstream_timeout="1s")
        response = client.post("/v1/files", content=b" " * 30_000_000, headers={"content-type": kind})
    assert (response.status_code, response.json()["error"]["code"]) == (504, "upstream_timeout")


def test_a_client_that_uploads_slowly_does_not_time_the_upstream_out(start, standin):
    def slowly():
        yield b"one"
        time.sleep(1.5)
        yield b"two"

    standin.on_other = always(web.Response)
    assert start(upstream_timeout="1s").post("/v1/files", content=slowly()).status_code == 200
    assert standin.others[-1].raw == b"onetwo"


@pytest.mark.parametrize("kind", ["application/jsonl", "application/x-ndjson", "multipart/form-data; boundary=a/json"])
def test_an_upload_of_json_lines_has_no_limit(start, standin, kind):
    standin.on_other, client = always(web.Response), start(limits={"body_size": 10_000})
    assert client.post("/v1/files", content=b"{}\n" * 9000, headers={"content-type": kind}).status_code == 200


def test_escapes_in_the_base_url_and_in_a_query_stay_as_they_are(start, standin):
    start(upstream=f"{standin.url}/a%3Ab?version=2").get("/v1/files?flag&q=a%20b%FF&version=1")
    assert standin.others[-1].url == "/v1/a%3Ab/files?flag&q=a%20b%FF&version=2"
