"""Who counts as one caller."""

import json

import pytest
from pydantic import ValidationError

from foldline.config.settings import Settings
from foldline.core.conversation import fingerprint
from foldline.gateway.access.callers import Callers
from tests.cli.running import foldline
from tests.histories import assistant, tool_loop, user
from tests.programs import until
from tests.standin import action, standing_in

LONG = [user(), *tool_loop(9)]
GATEWAY_HEADERS = ["Ocp-Apim-Subscription-Key", "cf-aig-authorization", "X-Auth-Token", "Helicone-Auth", "apikey"]


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def actions(client, *callers):
    return [action(client.chat(LONG, headers)) for headers in callers]


def test_callers_who_differ_only_in_a_gateways_credential_share_nothing(start):
    client = start()
    for header in GATEWAY_HEADERS:
        assert actions(client, {header: "a"}, {header: "b"}, {header: "a"}) == ["compacted", "compacted", "reused"]


def test_nor_do_they_get_the_state_of_a_caller_who_has_the_same_key_and_no_such_credential(start):
    assert actions(start(), {}, {"helicone-auth": "a"}) == ["compacted", "compacted"]


def test_they_do_not_read_each_others_history(start):
    client, label = start(), {"x-conversation-id": "shared"}
    ask = [*LONG, assistant(), user("/context history")]
    for header in GATEWAY_HEADERS:
        client.chat(LONG, label | {header: "a"})
        mine, theirs = (client.chat(ask, label | {header: value}).text for value in "ab")
        assert ("threshold" in mine, "threshold" in theirs) == (True, False)


@pytest.mark.parametrize(
    "header", ["idempotency-key", "cf-aig-cache-key", "x-csrf-token", "proxy-authorization", "x-team-key", "x-other"]
)
def test_a_header_that_is_not_the_callers_secret_leaves_the_released_id(header):
    callers = Callers(Settings(tenant_header="X-Team-Key"))
    caller = callers.identify(bearer("sk-b") | {"x-api-key": "sk-a", header: "default"})
    assert caller.id == fingerprint("default", "sk-a", "sk-b")


def test_a_gateways_credential_reaches_the_requests_upstream_and_no_other(start, standin):
    secrets = dict.fromkeys(GATEWAY_HEADERS, "for-the-gateway")
    with standing_in() as cheap:
        upstreams = {"cheap": {"url": cheap.url, "models": "nothing"}}
        context = {"summary_model": "model", "summary_upstream": "cheap"}
        start(context, upstreams=upstreams, upstream_key="sk-stored").play(LONG, secrets)
        assert until(lambda: cheap.side_calls)
        assert not any("for-the-gateway" in seen.headers.values() for seen in cheap.side_calls + cheap.others)
    for seen in (standin.turns[0], standin.others[0]):
        assert {name: seen.headers[name.lower()] for name in secrets} == secrets


def test_a_rotating_key_keeps_its_state_when_the_tenant_is_the_caller(start, standin):
    client = start(caller_identity="Tenant")
    other_tenant = bearer("two") | {"x-tenant-id": "other"}
    assert actions(client, bearer("one"), bearer("two"), other_tenant) == ["compacted", "reused", "compacted"]
    assert [seen.headers["authorization"] for seen in standin.turns] == ["Bearer one", "Bearer two", "Bearer two"]


def test_a_header_can_name_the_caller_and_without_it_the_key_does(start):
    client = start(caller_identity="header:X-User")
    ann, bob = {"x-user": "ann"}, {"x-user": "bob"}
    assert actions(client, ann | bearer("1"), ann | bearer("2"), bob | bearer("2")) == [
        "compacted",
        "reused",
        "compacted",
    ]
    assert actions(client, bearer("1"), bearer("2"), bearer("1")) == ["compacted", "compacted", "reused"]


def test_a_tenant_can_choose_its_own_identity(start):
    client = start(caller_identity="tenant", tenants={"default": {"caller_identity": "key"}})
    assert actions(client, bearer("one"), bearer("two")) == ["compacted", "compacted"]


@pytest.mark.parametrize("value", ["user", "header", "header:", "header:X User"])
def test_a_wrong_identity_is_refused(value):
    with pytest.raises(ValidationError, match="expected key, tenant or header:NAME"):
        Settings(caller_identity=value)


@pytest.mark.parametrize(
    ("sent", "label"),
    [
        ("Bestellung Müller".encode(), "Bestellung Müller"),
        ("Bestellung Müller".encode("latin-1"), "Bestellung Müller"),  # as a browser's `fetch` sends it
        ("注文".encode() * 50, ("注文" * 50)[:85]),
    ],
)
def test_a_label_and_a_tenant_may_be_in_any_language(start, sent, label):
    client = start(tenants={"Bäckerei": {}})
    response = client.chat(LONG, {"x-conversation-id": sent, "x-tenant-id": "Bäckerei".encode()})
    assert sent.startswith(dict(response.headers.raw)[b"x-conversation-id"])
    shown = json.loads(foldline(["context", "show", label, "--json", "--url", client.origin]).output)
    assert (shown["label"], shown["tenant"]) == (label, "Bäckerei")
