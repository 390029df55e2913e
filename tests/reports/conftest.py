from tests.reports.replicas import shared_store  # noqa: F401
from tests.store.conftest import cluster_nodes, opened, patient, redis_nodes, url  # noqa: F401
