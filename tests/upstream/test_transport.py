"""The network between Foldline and an upstream: connections, proxies and certificates."""

import base64
import ssl

import pytest
from aiohttp import web

from foldline.upstream import transport
from tests.histories import user
from tests.programs import free_port, self_signed
from tests.standin import always, standing_in

HELLO = [user("Hello.")]


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    for name in ("http_proxy", "https_proxy", "no_proxy", "ssl_cert_file", "ssl_cert_dir"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    transport._tls.cache_clear()
    yield
    transport._tls.cache_clear()


@pytest.mark.parametrize("stream", [False, True])
def test_connections_are_used_again(start, standin, stream, monkeypatch):
    monkeypatch.setattr(transport, "IDLE_SECONDS", 60)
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


def test_a_host_in_no_proxy_is_reached_directly(start, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    assert start().chat(HELLO).status_code == 502
    monkeypatch.setenv("NO_PROXY", "localhost,127.0.0.1")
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
        transport._tls.cache_clear()
        assert start(upstream=standin.url).chat(HELLO).status_code == 200


def test_a_header_in_another_script_arrives_whole_both_ways(start, standin):
    standin.on_turn = always(web.json_response, {}, headers={"x-title": "答え"})
    response = start().chat(HELLO, {"x-title": "Café 日本".encode()})
    assert (standin.turns[0].headers["x-title"], response.headers["x-title"]) == ("Café 日本", "答え")


def test_an_answer_that_is_not_compressed_as_it_says_is_a_502(start, standin):
    standin.on_turn = always(web.Response, body=b"not gzip", headers={"content-encoding": "gzip"})
    assert start().chat(HELLO).status_code == 502
