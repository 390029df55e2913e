from tests.reports.replicas import replicas_with, shared_store  # noqa: F401
from tests.server.browser import browser, page  # noqa: F401
