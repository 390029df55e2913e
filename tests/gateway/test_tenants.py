"""Several upstreams and tenants, and whose key is spent."""

import pytest

from foldline.gateway.access.callers import key_hash
from tests.histories import chat, tool_loop, user
from tests.programs import until
from tests.standin import standing_in

KEY = {"authorization": "Bearer fl-acme"}
ACME = {"keys": key_hash("fl-acme")}


@pytest.fixture
def second():
    with standing_in() as standin:
        yield standin


def code(response):
    return response.status_code, response.json()["error"]["code"]


def test_a_model_goes_to_its_upstream_with_its_key_or_the_callers(start, standin, second):
    client = start(upstreams={"local": {"url": second.url, "models": "llama*, qwen[1m]", "key": "sk-stored"}})
    for model in ("Llama-4", "qwen[1m]", "model"):
        client.chat([user()], model=model)
    assert [seen.headers["authorization"] for seen in second.turns] == ["Bearer sk-stored"] * 2
    assert [seen.headers["authorization"] for seen in standin.turns] == ["Bearer sk-caller"]
    client.post("/v1/embeddings", json={"model": "llama-embed"})
    client.get("/v1/files")
    assert (second.others[-1].url, standin.others[-1].url) == ("/v1/embeddings", "/v1/files")


def test_a_model_that_no_upstream_serves_is_refused(start, standin):
    client = start(upstream=None, upstreams={"only": {"url": standin.url, "models": "a"}})
    assert code(client.chat([user()], model="b")) == (404, "model_not_found")


def test_a_request_cannot_choose_an_address(start, standin, second):
    address = second.url.removeprefix("http://").removesuffix("/v1")
    client = start(upstreams={"other": {"url": second.url, "models": "other"}})
    client.chat([user()], {"host": address, "x-forwarded-host": address}, base_url=second.url)
    client.get(f"/v1//{address}/v1/files")
    assert code(client.chat([user()], {"x-compaction-summary-upstream": "other"})) == (403, "override_not_allowed")
    assert (len(standin.turns), second.turns, second.others) == (1, [], [])


def test_azures_own_paths_key_and_version_pass_through_side_calls_too(start, standin):
    client = start({"window": 4000, "summary_model": "mini"}, upstream=standin.url.replace("/v1", "/openai/v1"))
    del client.headers["authorization"]
    path = "/openai/deployments/main/chat/completions?api-version=2026-01-01"
    client.play([user(), *tool_loop(7)], {"api-key": "azure"}, path=path, model=None)
    assert {(seen.url, seen.headers["api-key"]) for seen in standin.turns} == {(path, "azure")}
    assert until(lambda: standin.side_calls)[0].url == path.replace("main", "mini")
    assert client.events[0].subject.model == "main"


def test_a_plain_client_reaches_an_azure_deployment(start, standin):
    url = standin.url.replace("/v1", "/openai/deployments/main?api-version=1")
    start(upstream=None, upstreams={"azure": {"url": url, "key": "azure", "key_header": "api-key"}}).chat([user()])
    (seen,) = standin.turns
    assert (seen.url, seen.headers["api-key"]) == ("/openai/deployments/main/chat/completions?api-version=1", "azure")
    assert "authorization" not in seen.headers


def test_the_header_wins_then_the_tenant_then_the_model(start):
    client = start(
        {"strategy": "fresh"},
        models={"m*": {"context": {"strategy": "truncate"}}},
        tenants={"a": {"context": {"strategy": "retrieve"}}, "b": None},
        tenant_header="X-Team",
    )
    asked = [
        ("x", {}),
        ("m", {"x-team": "b"}),
        ("m", {"x-team": "a"}),
        ("m", {"x-team": "a", "x-compaction-strategy": "Off"}),
    ]
    strategies = [
        client.chat([user()], headers, model=model).headers["x-compaction-strategy"] for model, headers in asked
    ]
    assert strategies == ["fresh", "truncate", "retrieve", "off"]
    assert code(client.chat([user()], {"x-team": "c"})) == (400, "unknown_tenant")


def test_a_tenant_may_set_only_the_headers_that_it_is_allowed(start):
    client = start(tenants={"default": {"overrides": ["threshold"]}})
    assert client.chat([user()], {"x-compaction-compact-threshold": "2k"}).headers["x-compaction-threshold"] == "2000"
    assert code(client.chat([user()], {"x-compaction-strategy": "off"})) == (403, "override_not_allowed")


@pytest.mark.parametrize(("overrides", "status"), [(None, 200), (["Force"], 200), (["threshold"], 403), ([], 403)])
def test_forcing_a_fold_obeys_overrides(start, overrides, status):
    client = start(tenants={"default": {"overrides": overrides}})
    assert client.chat(chat(15), {"x-compaction-force": "true"}).status_code == status
    assert client.chat(chat(15), {"x-compaction-force": "false"}).status_code == 200
    assert client.post("/v1/responses/compact", json={"model": "model", "input": chat(15)}).status_code == 200


def test_a_tenants_key_stands_for_an_upstream_key_and_never_leaves(start, standin):
    own = {"keys": key_hash("fl-own"), "upstream_keys": {"default": "sk-own"}, "context": {"strategy": "off"}}
    client = start(upstream_key="sk-shared", tenants={"acme": ACME, "own": own})
    assert client.chat([user()], KEY | {"x-tenant-id": "own"}).headers["x-compaction-strategy"] == "smart"
    client.chat([user()], {"authorization": "Bearer fl-own", "origin": "https://app.example"})
    assert [seen.headers["authorization"] for seen in standin.turns] == ["Bearer sk-shared", "Bearer sk-own"]
    assert not any("fl-" in str(seen.headers) for seen in standin.turns + standin.others)


def test_once_there_are_keys_a_stranger_gets_nothing(start, standin):
    client = start(upstream_key="sk-shared", tenants={"acme": ACME, "open": {}})
    for headers in ({}, {"x-tenant-id": "acme"}, {"x-tenant-id": "open"}, {"authorization": "Bearer fl-acm"}):
        for response in (client.chat([user()], headers), client.get("/v1/models", headers=headers)):
            assert code(response) == (401, "invalid_api_key")
    assert standin.turns == standin.others == []


@pytest.mark.parametrize("mistyped", [{"authorization": "Bearer fl-acm"}, {"x-api-key": "fl-acm"}])
def test_a_mistyped_key_never_goes_upstream_as_the_callers_own(start, standin, mistyped):
    client = start(tenants={"acme": ACME, "default": {}})
    for response in (client.chat([user()], mistyped), client.get("/v1/files", headers=mistyped)):
        assert code(response) == (401, "invalid_api_key")
    assert standin.turns == standin.others == []
    assert client.chat([user()]).status_code == 200


@pytest.mark.parametrize(
    "header",
    ["x-forwarded-for", "forwarded", "x-forwarded-proto", "x-real-ip", "cf-connecting-ip", "true-client-ip", "via"],
)
def test_a_request_that_came_through_a_proxy_is_not_from_this_machine(start, standin, header):
    client, proxied = start(upstream_key="sk-stored"), {header: "127.0.0.1"}
    for response in (client.chat([user()], proxied), client.get("/v1/files", headers=proxied)):
        assert code(response) == (403, "proxied")
    assert client.get("/foldline/api/totals", headers=proxied).status_code == 403
    assert standin.turns == standin.others == []
    assert start(upstream_key="sk-stored", tenants={"acme": ACME}).chat([user()], KEY | proxied).status_code == 200


def test_a_tenant_without_keys_brings_its_own_upstream_key(start, standin):
    client = start(tenants={"acme": ACME, "open": {}})
    client.chat([user()], {"x-tenant-id": "open"})
    client.chat([user()], KEY)
    assert [seen.headers.get("authorization") for seen in standin.turns] == ["Bearer sk-caller", None]


@pytest.mark.parametrize(
    "headers",
    [{"origin": "https://a.example"}, {"origin": "null"}, {"sec-fetch-site": "cross-site"}, {"host": "a.example"}],
)
def test_a_web_page_cannot_spend_a_stored_key(start, standin, headers):
    client = start(upstream_key="sk-stored")
    for response in (client.chat([user()], headers), client.get("/v1/files", headers=headers)):
        assert code(response) == (403, "cross_origin")
    assert standin.turns == standin.others == []


def test_embeddings_go_to_their_models_upstream_without_the_callers_key(start, standin, second):
    upstreams = {"vectors": {"url": second.url, "models": "mini*"}}
    start({"embedding_model": "minilm"}, upstreams=upstreams).chat([*chat(40), user("What was in row 3 of a2?")])
    assert {(seen.url, seen.headers.get("authorization")) for seen in until(lambda: second.others)} == {
        ("/v1/embeddings", None)
    }
    assert "/v1/embeddings" not in [seen.url for seen in standin.others]


def test_another_upstream_for_summaries_never_sees_the_callers_key(start, second):
    upstreams = {"cheap": {"url": second.url, "models": "nothing"}}
    start({"summary_model": "model", "summary_upstream": "cheap"}, upstreams=upstreams).play([user(), *tool_loop(7)])
    assert until(lambda: second.side_calls)
    assert not any("sk-caller" in str(seen.headers) for seen in second.side_calls + second.others)
