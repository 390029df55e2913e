import contextlib
import re

import httpx
import pytest
from fastapi import FastAPI

from foldline.reports.recorder import Recorder
from foldline.server.admin import admin_app
from tests.reports.examples import noted, settings, store_in, subject, turn

ROUTES = [
    ("GET", "totals"),
    ("GET", "conversations"),
    ("GET", "conversations/c1"),
    ("GET", "conversations/c1/turns/1"),
    ("GET", "requests/r1"),
    ("GET", "totals.csv"),
    ("GET", "tools"),
    ("POST", "conversations/c1/compact"),
    ("DELETE", "conversations/c1/compact"),
    ("DELETE", "conversations?user=nobody"),
    ("DELETE", "conversations/c1"),
]


@contextlib.asynccontextmanager
async def serving(store, *events, **fields):
    recorder, app = Recorder(store, settings(**fields)), FastAPI()
    app.mount("/foldline/api", admin_app(settings(**fields), store, recorder))
    for event in events:
        recorder.observe(event)
    transport = httpx.ASGITransport(app)
    async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1:3653/foldline/api/") as client:
        yield client
    await recorder.close()
    await store.close()


@pytest.fixture
async def api(tmp_path):
    store = store_in(tmp_path)
    async with serving(store, noted("the note"), turn(subject("c2"))) as client:
        yield client


async def test_a_conversation_is_listed_shown_marked_and_forgotten(api):
    first = (await api.get("conversations", params={"limit": 1})).json()
    second = (await api.get("conversations", params={"cursor": first["next"]})).json()
    assert [row["id"] for row in first["conversations"] + second["conversations"]] == ["c2", "c1"]
    assert (await api.post("conversations/c1/compact")).status_code == 204
    shown = await api.get("conversations/c1")
    assert (shown.json()["note"], shown.json()["fold_requested"]) == ("the note", True)
    assert shown.headers["cache-control"] == "no-store"
    assert (await api.delete("conversations/c1")).status_code == 204
    statuses = [(await api.request(*route)).status_code for route in ROUTES]
    assert statuses == [200, 200, 404, 404, 404, 200, 200, 404, 404, 200, 404]
    assert (await api.get("totals")).json()["overall"]["requests"] == 2


@pytest.mark.parametrize(
    "query", ["limit=0", "limit=201", "limit=many", "cursor=nan_0", "cursor=1_-1", "cursor=1", "order=x"]
)
async def test_a_wrong_parameter_is_named(api, query):
    answer = await api.get(f"conversations?{query}")
    assert (answer.status_code, answer.json()["detail"].partition(":")[0]) == (400, query.partition("=")[0])


@pytest.mark.parametrize("name", ["%00", "%ED%A0%80", "%7D%7B", "%27%22"])
async def test_an_odd_id_is_just_not_found(api, name):
    assert (await api.get(f"conversations/{name}")).status_code == 404


async def test_a_label_serves_wherever_an_id_does_unless_two_conversations_have_it(tmp_path):
    as_in_a_header = "Bestellung/Müller".encode().decode("latin-1")
    events = [noted("n", subject(id, label=as_in_a_header, tenant=id)) for id in ("a", "b")]
    async with serving(store_in(tmp_path), *events) as api:
        path = "conversations/Bestellung%2FM%C3%BCller"
        assert "names 2 conversations" in (await api.delete(path)).json()["detail"]
        assert (await api.delete(f"{path}?tenant=b")).status_code == 204
        assert (await api.get(path)).json()["label"] == "Bestellung/Müller"
        assert (await api.get(f"{path}/turns/1")).json()["conversation"] == "a"
        assert (await api.post(f"{path}/compact")).status_code == 204


@pytest.mark.parametrize(
    ("latest", "reason"),
    [
        ({"after": 115}, "115 tokens"),
        ({"strategy": "off"}, "`off`"),
        ({"action": "shadow"}, "shadow mode"),
        ({"action": "bypassed"}, "passed through"),
    ],
)
async def test_a_fold_that_may_not_help_is_taken_and_the_report_says_why(tmp_path, latest, reason):
    async with serving(store_in(tmp_path), noted("", **latest)) as api:
        answer, report = await api.post("conversations/c1/compact"), (await api.get("conversations/c1")).json()
    assert (answer.status_code, report["fold_requested"]) == (204, True)
    assert reason in report["fold_refusal"]


async def test_the_list_may_be_asked_for_with_a_slash(api):
    assert (await api.get("conversations/")).json() == (await api.get("conversations")).json()


@pytest.mark.parametrize("query", ["", "?user=", "?tenant=", "?tenant=default&usr=ann"])
async def test_erasing_needs_to_be_told_whom(api, query):
    assert (await api.delete(f"conversations{query}")).status_code == 400
    assert len((await api.get("conversations")).json()["conversations"]) == 2


@pytest.mark.parametrize("query", ["totals?until=2020-01-31", "totals.csv?until=2020-01-31", "totals?since=2999-01-01"])
async def test_days_that_are_not_kept_are_refused_and_not_shown_as_idle(api, query):
    response = await api.get(query)
    assert response.status_code == 400
    assert "only from" in response.json()["detail"]


OWN = {"origin": "http://localhost:3653", "host": "localhost:3653", "sec-fetch-site": "same-origin"}
TOKEN = {"admin_token": "sesame"}


@pytest.mark.parametrize(
    ("fields", "headers", "refusal"),
    [
        ({}, {}, None),
        ({}, OWN, None),
        ({}, {"host": "[::1]:3653", "sec-fetch-site": "none"}, None),
        ({}, {"host": "rebound.example:3653"}, 403),
        ({}, {"host": "127.0.0.1.rebound.example"}, 403),
        ({}, {"origin": "http://127.0.0.1:8000"}, 403),
        ({}, {"origin": "null"}, 403),
        ({}, {"sec-fetch-site": "cross-site"}, 403),
        ({}, {"sec-fetch-site": "same-site"}, 403),
        ({}, {"x-forwarded-for": "192.0.2.1"}, 403),
        ({"host": "0.0.0.0"}, OWN, 404),
        (TOKEN, OWN, 401),
        (TOKEN, {"authorization": "Bearer sesam"}, 401),
        (TOKEN, {"authorization": "Basic sesame"}, 401),
        (TOKEN, {"authorization": b"Bearer s\xe9same"}, 401),
        (TOKEN | {"host": "0.0.0.0"}, {"authorization": "bearer sesame", "host": "foldline.example"}, None),
    ],
)
async def test_who_is_let_in(tmp_path, fields, headers, refusal):
    async with serving(store_in(tmp_path), noted("", request_id="r1"), **fields) as api:
        statuses = [(await api.request(*route, headers=headers)).status_code for route in ROUTES]
    assert statuses == ([refusal] * len(ROUTES) if refusal else [*[200] * 7, 204, 204, 200, 204])


async def test_a_store_that_is_down_is_a_503(tmp_path):
    (tmp_path / "file").touch()
    async with serving(store_in(tmp_path / "file"), turn()) as api:
        assert {(await api.request(*route)).status_code for route in ROUTES} == {503}


async def test_the_docs_name_every_route_and_load_nothing(tmp_path):
    async with serving(store_in(tmp_path), **TOKEN) as api:
        described, page = (await api.get("openapi.json")).json(), (await api.get("docs")).text
    assert described["servers"] == [{"url": "/foldline/api"}]
    routes = {(method.upper(), path) for path, methods in described["paths"].items() for method in methods}
    general = {"c1": "{id}", "r1": "{request_id}", "1": "{turn}", "conversations?user=nobody": "conversations"}
    assert routes == {(verb, "".join(f"/{general.get(p, p)}" for p in path.split("/"))) for verb, path in ROUTES}
    assert all(f"{method} /foldline/api{path}" in page for method, path in routes)
    assert "rework_calls" in page
    assert not re.search(r"https?:|<script|src=", page)
