"""What the load benchmarks share: an upstream that answers at once, proxies as processes, and long histories."""

import asyncio
import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
import psutil
from aiohttp import web

from foldline.core.tokens import counter
from tests.programs import free_port, running
from tests.standin import END, chunk, completion, opened

FOLDLINE = f"{sys.executable} -m foldline serve --port {{port}} --upstream {{upstream}}/v1 --context-window 65536"
ON_SQLITE = f"{FOLDLINE} --store sqlite:///{{state}}/state.db"
HEADERS = {"authorization": "Bearer sk-benchmark", "content-type": "application/json"}
Json = dict[str, Any]


class Server(NamedTuple):
    origin: str
    process: psutil.Process

    @property
    def url(self) -> str:
        return f"{self.origin}/v1/chat/completions"

    def megabytes(self) -> float:
        return sum(p.memory_info().rss for p in (self.process, *self.process.children(recursive=True))) / 1e6


@contextlib.contextmanager
def launched(command: str, upstream: str = "") -> Iterator[Server]:
    """A shell command in which {port}, {upstream} and {state} are filled in."""
    port = free_port()
    with tempfile.TemporaryDirectory() as state:
        for name, value in {"port": port, "upstream": upstream, "state": state}.items():
            command = command.replace(f"{{{name}}}", str(value))
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with running(command, port, shell=True, start_new_session=True, **quiet) as process:
            try:
                yield Server(f"http://127.0.0.1:{port}", psutil.Process(process.pid))
            finally:
                os.killpg(process.pid, signal.SIGKILL)


def upstream() -> contextlib.AbstractContextManager[Server]:
    return launched(f"{sys.executable} -m benchmarks.rig {{port}}")


def client() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(headers=HEADERS, connector=aiohttp.TCPConnector(limit=0))


async def ready(http: aiohttp.ClientSession, server: Server) -> None:
    await timed(http, server.url, encoded([{"role": "user", "content": "Hello."}]))


async def timed(http: aiohttp.ClientSession, url: str, body: bytes, **headers: str) -> tuple[float, Any]:
    """The milliseconds that a request took, and its response's headers."""
    start = time.perf_counter()
    async with http.post(url, data=body, headers=headers, raise_for_status=True) as response:
        await response.read()
    return (time.perf_counter() - start) * 1000, response.headers


def encoded(messages: list[Json], **fields: Any) -> bytes:
    return json.dumps({"model": "gpt-4o", "max_tokens": 2048, **fields, "messages": messages}).encode()


def steps(label: str) -> Iterator[list[Json]]:
    """An agent reading Python's own library without end, with a word from the user now and then."""
    library = Path(sysconfig.get_path("stdlib"))
    paths = sorted(path for path in library.glob("*/*.py") if "site-packages" not in path.parts)
    for n, path in enumerate(itertools.cycle(paths)):
        name = path.relative_to(library)
        arguments = {"command": f"sed -n 1,120p {name} | cat"} if n % 3 else {"path": str(name)}
        function = {"name": "shell" if n % 3 else "read", "arguments": json.dumps(arguments)}
        lines = path.read_text(errors="replace").splitlines()[:120]
        yield [
            {"role": "assistant", "tool_calls": [{"id": f"call_{n}", "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": f"call_{n}", "content": "\n".join([f"{label} {n}", *lines])},
        ]
        if n % 20 == 19:
            yield exchange(f"Now compare {name} with the next ones, and keep notes for {label}.")


def exchange(said: str) -> list[Json]:
    return [{"role": "assistant", "content": "That is done."}, {"role": "user", "content": said}]


def history(tokens: int, label: str) -> list[Json]:
    messages: list[Json] = [{"role": "user", "content": f"Review the library for {label}."}]
    for step in steps(label):
        if tokens <= 0:
            break
        messages += step
        tokens -= 25 + counter("")(step[1]["content"])
    return messages


def ticks(name: str, count: int) -> list[bytes]:
    return [*(chunk(f"{name} {n} ") for n in range(count)), END]


async def _answer(request: web.Request) -> web.StreamResponse:
    """With `x-ticks: NAME COUNT SECONDS`, a stream of so many events at that pace."""
    size = sum([len(piece) async for piece in request.content.iter_any()])
    if "x-ticks" not in request.headers or size > 1 << 20:
        return completion("## Decisions\n- Noted.", size // 5)
    name, count, seconds = request.headers["x-ticks"].split()
    stream = await opened(request)
    for event in ticks(name, int(count)):
        await stream.write(event)
        await asyncio.sleep(float(seconds))
    return stream


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/v1/chat/completions", _answer)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), backlog=4096, access_log=None, handler_cancellation=True)
