from tests.reports.replicas import replicas_with, shared_store  # noqa: F401
from tests.store.conftest import cluster_nodes, opened, patient, redis_nodes, url  # noqa: F401
