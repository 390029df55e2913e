import gzip
import json
import tracemalloc

import pytest
import zstandard

from tests.histories import chat, user
from tests.standin import action, body

PATH = "/v1/chat/completions"
COMPRESSORS = {"gzip": gzip.compress, "zstd": zstandard.compress}


def test_a_body_that_cannot_be_used_gets_a_400_that_names_the_cause(start, standin):
    client = start()
    for raw, param, cause in [
        (b"", None, "not a JSON object"),
        (b"[]", None, "not a JSON object"),
        (b'{"messages": [{"role": "user"},]}', None, "at byte 31"),
        (b'{"messages": [{"role": "user"}]} x', None, "Extra data"),
        (b'{"messages": [{"role": "user", "content": "\xe9"}]}', None, "Invalid UTF-8 at byte 43"),
        (b'{"model": "model"}', "messages", "must be an array"),
        (b'{"messages": "hello"}', "messages", "must be an array"),
        (b'{"messages": []}', "messages", "not empty"),
        (b'{"messages": [{"role": "user"}], "messages": []}', "messages", "twice"),
        (b'{"messages": [{"role": "user"}, "hello"]}', "messages[1]", "must be an object"),
        (b'{"messages": [{"content": "hello"}]}', "messages[0].role", "must be a string"),
        (json.dumps(body([user()], model="m" * 300)), "model", "longer than"),
    ]:
        response = client.post(PATH, content=raw)
        error = response.json()["error"]
        assert (response.status_code, error["type"], error["param"]) == (400, "invalid_request_error", param)
        assert cause in error["message"]
    assert standin.turns == []


def test_a_byte_order_mark_is_ignored(start):
    assert start().post(PATH, content=json.dumps(body([user()])).encode("utf-8-sig")).status_code == 200


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_a_compressed_body_is_compacted(start, standin, encoding):
    compressed, client = COMPRESSORS[encoding](json.dumps(body([*chat(60), user()])).encode()), start()
    assert action(client.post(PATH, content=compressed, headers={"content-encoding": encoding})) == "compacted"
    assert "content-encoding" not in standin.turns[0].headers
    broken = client.post(PATH, content=b"not compressed", headers={"content-encoding": encoding})
    assert (broken.status_code, broken.json()["error"]["code"]) == (400, "invalid_encoding")


def test_an_unknown_encoding_is_named(start):
    response = start().post(PATH, content=b"x", headers={"content-encoding": "br"})
    assert response.status_code == 415
    assert "gzip or zstd" in response.text


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_a_body_that_expands_past_the_limit_is_refused_within_the_limits_memory(start, encoding):
    compressed, client = COMPRESSORS[encoding](bytes(100 << 20)), start(limits={"body_size": "2MB"})
    tracemalloc.start()
    response = client.post(PATH, content=compressed, headers={"content-encoding": encoding})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert response.json()["error"]["code"] == "context_length_exceeded"
    assert peak < 12 << 20


def test_each_limit_is_named_in_its_refusal(start, standin):
    client = start(limits={"body_size": "300kB", "messages": 10, "nesting": 20})
    deep = b'{"messages": [{"role": "user"}], "a": %s}'
    for content, setting, code in [
        (b" " * 400_000, "body_size", "context_length_exceeded"),
        (iter([b" " * 100_000] * 4), "body_size", "context_length_exceeded"),
        (json.dumps(body([user()] * 11)), "messages", "context_length_exceeded"),
        (deep % (b"[" * 21 + b"]" * 21), "nesting", "too_deep"),
        (deep % (b"[" * 100_000), "nesting", "too_deep"),
    ]:
        response = client.post(PATH, content=content)
        assert (response.status_code, response.json()["error"]["code"]) == (400, code)
        assert f"limits.{setting}" in response.text
    assert client.chat([user("[" * 100)] * 10, deep=json.loads("[" * 20 + "]" * 20)).status_code == 200


def test_a_wrong_header_lists_what_is_right(start):
    client = start()
    for header, value, hint in [
        ("X-Compaction-Strategy", "clever", "'smart', 'truncate'"),
        ("X-Compaction-Treshold", "0.5", "did you mean 'threshold'"),
        ("X-Compaction-Threshold", "80", "write 80%"),
        ("X-Compaction-Force", "maybe", "true or false"),
    ]:
        response = client.chat([user()], {header: value})
        assert (response.status_code, response.json()["error"]["param"]) == (400, header)
        assert hint in response.json()["error"]["message"]
