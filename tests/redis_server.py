"""A real Redis on loopback, which a test can kill, hang and bring back."""

import contextlib
import signal
import subprocess
import tempfile
from pathlib import Path

import redis

from tests.programs import free_port, need, running, until


class RedisServer:
    """A context manager. `options` are redis-server's own, such as "--requirepass", "secret"."""

    def __init__(self, *options, tls=False):
        self.port = free_port()
        self.url = f"redis{'s' if tls else ''}://127.0.0.1:{self.port}"
        ports = ("--port", 0, "--tls-port", self.port) if tls else ("--port", self.port)
        program = need("redis-server", "apt install redis-server, or brew install redis")
        self._command = [program, "--bind", "127.0.0.1", "--save", "", *map(str, (*ports, *options))]
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        self._folder = self._stack.enter_context(tempfile.TemporaryDirectory())
        self._start()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def command(self, *words):
        with redis.Redis("127.0.0.1", self.port, protocol=2) as client:
            return client.execute_command(*words)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def pause(self):
        self._process.send_signal(signal.SIGSTOP)

    def resume(self):
        self._process.send_signal(signal.SIGCONT)

    def restart(self):
        """On the same port, and empty."""
        self.kill()
        self._start()

    def _start(self):
        server = running(self._command, self.port, cwd=self._folder, stdout=subprocess.DEVNULL)
        self._process = self._stack.enter_context(server)


@contextlib.contextmanager
def redis_cluster():
    """The three nodes of a Cluster. The `url` of each names the whole."""
    with contextlib.ExitStack() as stack:
        nodes = []
        for first, last in ((0, 5460), (5461, 10922), (10923, 16383)):
            bus = free_port()
            node = stack.enter_context(RedisServer("--cluster-enabled", "yes", "--cluster-port", bus))
            node.url = node.url.replace("redis:", "redis+cluster:")
            node.command("CLUSTER", "ADDSLOTSRANGE", first, last)
            for other in nodes:
                other.command("CLUSTER", "MEET", "127.0.0.1", node.port, bus)
            nodes.append(node)
        until(lambda: all(b"cluster_state:ok" in node.command("CLUSTER", "INFO") for node in nodes))
        yield nodes


@contextlib.contextmanager
def replicated(*options):
    """A primary, and a replica that has caught up with it."""
    options = ("--repl-diskless-sync-delay", 0, *options)
    with RedisServer(*options) as primary, RedisServer(*options, "--replicaof", "127.0.0.1", primary.port) as replica:
        until(lambda: replica.command("INFO", "replication")["master_link_status"] == "up")
        yield primary, replica


@contextlib.contextmanager
def sentinel_of(primary, password):
    """The port of a Sentinel that knows `primary` as `main`, and needs no other to replace it."""
    port, program = free_port(), need("redis-server", "apt install redis-server, or brew install redis")
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "sentinel.conf")
        settings.write_text(
            f"bind 127.0.0.1\nport {port}\nrequirepass {password}\nsentinel monitor main 127.0.0.1 {primary.port} 1\n"
            "sentinel down-after-milliseconds main 1500\nsentinel failover-timeout main 3000\n"
        )
        with running([program, settings, "--sentinel"], port, cwd=folder, stdout=subprocess.DEVNULL):
            with redis.Redis("127.0.0.1", port, password=password, protocol=2) as client:
                until(lambda: [r for r in client.sentinel_slaves("main") if r["master-link-status"] == "ok"])
            yield port
