"""A response's head is held for its body, and never lost or left waiting."""

import asyncio
import socket
import threading

from tests.standin import opened


def exchanged(client, request):
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60) as connection:
        connection.sendall(request)
        return connection.recv(65536)


def test_a_head_and_its_body_arrive_together(start):
    assert exchanged(start(), b"GET /healthz HTTP/1.1\r\n\r\n").endswith(b'\r\n\r\n{"status":"ok"}')


def test_a_head_alone_is_sent_before_the_connection_closes(start):
    client = start()
    assert exchanged(client, b"HEAD /v1/models HTTP/1.1\r\nConnection: close\r\n\r\n").startswith(b"HTTP/1.1 200")
    assert exchanged(client, b"not HTTP\r\n\r\n").startswith(b"HTTP/1.1 400")


def test_a_client_that_waits_for_leave_to_send_gets_it(start):
    request = b"POST /v1/chat/completions HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n"
    assert exchanged(start(), request) == b"HTTP/1.1 100 Continue\r\n\r\n"


def test_a_head_does_not_wait_for_a_body_that_is_slow(start, standin):
    arrived = threading.Event()

    async def slowly(request, _):
        stream = await opened(request)
        await asyncio.to_thread(arrived.wait, 60)
        return stream

    standin.on_other = slowly
    assert exchanged(start(), b"GET /v1/events HTTP/1.1\r\n\r\n").endswith(b"chunked\r\n\r\n")
    arrived.set()
