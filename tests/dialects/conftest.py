from tests.dialects.serving import provider, root, served, strict, through  # noqa: F401
