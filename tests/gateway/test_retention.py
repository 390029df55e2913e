"""How long what is stored for a tenant lasts."""

import time

import pytest
import redis

from tests.histories import tool_loop, user
from tests.programs import until
from tests.redis_server import RedisServer
from tests.standin import action

HOUR, DAY = 3600, 86_400
ACME = {"x-tenant-id": "acme"}


@pytest.mark.parametrize("retention", [2 * HOUR, 30 * DAY])
def test_every_record_lasts_as_long_as_its_tenant_says(start, standin, retention):
    with RedisServer() as server, redis.Redis("127.0.0.1", server.port, decode_responses=True, protocol=2) as stored:
        context = {"summary_model": "model", "threshold": "auto"}
        client = start(context, store=server.url, tenants={"acme": {"retention": retention}})
        history = [user(), *tool_loop(30, tokens=150)]
        client.play(history, ACME)
        until(lambda: stored.keys("*:summary:*"))
        assert action(client.chat(history, ACME)) == "reused"
        for kind in ("checkpoint", "span", "summary", "turn"):
            lifetimes = [stored.ttl(key) for key in stored.keys(f"*}}:{kind}:*")]
            assert retention - 600 < min(lifetimes) <= max(lifetimes) <= retention, kind


def test_a_replica_does_not_bring_back_what_has_expired(start, wait_for_jobs):
    client, history = start(tenants={"acme": {"retention": 1}}), [user(), *tool_loop(9)]
    assert [action(client.chat(history, headers)) for headers in (ACME, {})] == ["compacted", "compacted"]
    wait_for_jobs()
    time.sleep(2)
    assert [action(client.chat(history, headers)) for headers in (ACME, {})] == ["compacted", "reused"]
