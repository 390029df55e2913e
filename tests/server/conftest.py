from tests.reports.replicas import shared_store  # noqa: F401
