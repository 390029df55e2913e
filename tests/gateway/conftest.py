import pytest

from foldline.store.sqlite.store import SqliteStore
from tests.gateway.replicas import RETENTION, Replica


@pytest.fixture
async def store(tmp_path):
    store = SqliteStore(tmp_path / "state.db", RETENTION)
    yield store
    await store.close()


@pytest.fixture
def replica(store):
    return Replica(store)


@pytest.fixture
def other_replica(store):
    return Replica(store)
