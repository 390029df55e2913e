from tests.store.conftest import cluster_nodes, opened, redis_nodes, url  # noqa: F401
