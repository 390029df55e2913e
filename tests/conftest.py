import contextlib
import os
import re
import signal
import subprocess
import sys

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis
from hypothesis.internal.constants_ast import Constants

from foldline.config.settings import Settings
from foldline.gateway.chains import provider, resolving
from foldline.gateway.forward import answers
from foldline.gateway.recall import embeddings
from foldline.gateway.side.jobs import Jobs
from foldline.server.running import running
from foldline.store import circuit_breaker
from foldline.upstream.limits import windows
from tests import programs
from tests.redis_server import RedisServer
from tests.standin import Client, standing_in

hypothesis.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
hypothesis.load_profile("seeded")
# Hypothesis also draws on the constants in whichever of our modules are loaded, and has no setting against that. The
# examples would then differ with the tests that happened to run earlier in the same process.
pytest.MonkeyPatch().setattr("hypothesis.internal.conjecture.providers._get_local_constants", Constants)

# A run in the background ignores some signals, and so would the programs that the tests send them to. A handler, unlike
# ignoring, is not inherited.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, lambda *_: None)

# A developer's own settings must not reach a test, least of all the address of a real upstream.
for name in [name for name in os.environ if re.match("FOLDLINE_(?!TEST_)|OTEL_", name)]:
    del os.environ[name]


@pytest.fixture(autouse=True)
def _warnings_are_logged(caplog):
    """A command that runs in this process may have set another level."""
    caplog.set_level("WARNING", "foldline")


@pytest.fixture
def standin():
    with standing_in() as standin:
        yield standin


@pytest.fixture
def redis():
    with RedisServer() as server:
        yield server


@pytest.fixture
def patient(monkeypatch):
    """A loaded machine must not pass for a sick store or a silent server."""
    monkeypatch.setattr(circuit_breaker, "PATIENCE", 30)
    monkeypatch.setattr(windows, "LONGEST_WAIT", 30)
    monkeypatch.setattr(answers, "HOLD_SECONDS", 30)
    monkeypatch.setattr(provider, "LONGEST_PROBE", 30)
    monkeypatch.setattr(resolving, "LONGEST_FETCH", 30)
    monkeypatch.setattr(embeddings, "PATIENCE", 30)


@pytest.fixture
def wait_for_jobs(monkeypatch):
    """Waits for the background writes and summaries in this process, which a real client's pause leaves time for."""
    jobs, start_job = [], Jobs.start

    def noted(*arguments):
        job = start_job(*arguments)
        jobs.append(job)
        return job

    monkeypatch.setattr(Jobs, "start", noted)
    return lambda: programs.until(lambda: all(job.done() for job in jobs))


@pytest.fixture
def start(standin, tmp_path, patient):
    """Starts a Foldline in this process, and gives its client. It writes no summary unless `context` asks for one."""
    with contextlib.ExitStack() as stack:

        def start(context=(), **given):
            usual = {"upstream": standin.url, "port": 0, "store": f"sqlite:///{tmp_path}/state.db"}
            settings = Settings.model_validate(usual | {"context": {"summary_model": "none", **dict(context)}} | given)
            events = []
            return stack.enter_context(Client(stack.enter_context(running(settings, [events.append])), events))

        yield start


@pytest.fixture
def launch(standin, tmp_path):
    """Starts `foldline serve` as a process, and gives its client, which has the `process` and the `log` file."""
    environment = os.environ | programs.patient_variables()
    with contextlib.ExitStack() as stack:

        def launch(*flags):
            port = programs.free_port()
            log = tmp_path / f"{port}.log"
            command = [sys.executable, "-m", "foldline", "serve", "--upstream", standin.url, "--port", str(port)]
            command += ["--store", f"sqlite:///{tmp_path}/state.db", *flags]
            output = {"stdout": stack.enter_context(log.open("w")), "stderr": subprocess.STDOUT}
            process = stack.enter_context(programs.running(command, port, cwd=tmp_path, env=environment, **output))
            client = stack.enter_context(Client(f"http://127.0.0.1:{port}"))
            client.process, client.log = process, log
            client.get("/healthz").raise_for_status()
            return client

        yield launch
