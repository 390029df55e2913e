"""The real `foldline serve` in front of the strict provider. A test that names its own model shares nothing learnt."""

import contextlib
import os
import sys
from pathlib import Path

import pytest

from tests.dialects.formats import FORMATS
from tests.dialects.provider import providing
from tests.programs import free_port, patient_variables, running


@contextlib.contextmanager
def serving(upstream, folder):
    """Foldline's root URL."""
    port = free_port()
    command = [Path(sys.executable).with_name("foldline"), "serve", "--upstream", upstream, "--port", str(port)]
    command += ["--store", f"sqlite:///{folder}/state.db"]
    with running(command, port, cwd=folder, env=os.environ | patient_variables()):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    with providing() as provider, serving(provider.url, tmp_path_factory.mktemp("foldline")) as url:
        yield provider, url


@pytest.fixture
def strict(served):
    """The provider, as if it had just started."""
    provider = served[0]
    vars(provider).update(vars(type(provider)(url=provider.url)))
    return provider


@pytest.fixture
def root(served):
    return served[1]


@pytest.fixture
def provider():
    with providing() as provider:
        yield provider


@pytest.fixture
def through(start, provider):
    """Starts a Foldline in this process before `provider`, and gives a function that posts a body in one format."""

    def through(name, **context):
        client = start({"window": provider.window, "reserve": 500} | context, upstream=provider.url)

        def post(body):
            limit = {"max_tokens": 500} if name == "messages" else {}
            return client.post(f"/v1{FORMATS[name].path}", json={"model": "m"} | limit | body)

        post.events = client.events
        return post

    return through
