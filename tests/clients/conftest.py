from tests.dialects.serving import root, served, strict  # noqa: F401
