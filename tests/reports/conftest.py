from tests.store.conftest import cluster_nodes, opened, patient, redis_nodes, url  # noqa: F401
