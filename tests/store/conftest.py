import pytest

from foldline.store import circuit_breaker
from foldline.store.redis import link
from foldline.store.urls import open_store
from tests.redis_server import RedisServer, redis_cluster


@pytest.fixture(scope="session")
def redis_nodes():
    with RedisServer() as server:
        yield [server]


@pytest.fixture(scope="session")
def cluster_nodes():
    with redis_cluster() as nodes:
        yield nodes


@pytest.fixture(params=["sqlite", "redis", "cluster"])
def url(request, tmp_path):
    """Of an empty store of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/state.db"
    nodes = request.getfixturevalue(f"{request.param}_nodes")
    for node in nodes:
        node.command("FLUSHALL")
    return nodes[0].url


@pytest.fixture
def patient(monkeypatch):
    """For tests that are not about time, which a starved store must not fail."""
    monkeypatch.setattr(circuit_breaker, "PATIENCE", 30)
    monkeypatch.setattr(link, "SOCKET_WAIT", 30)


@pytest.fixture
async def opened():
    """`open_store`, closed again when the test ends."""
    stores = []

    def open_one(url, retention=600, timeout=None):
        stores.append(open_store(url, retention, timeout))
        return stores[-1]

    yield open_one
    for store in stores:
        await store.close()
