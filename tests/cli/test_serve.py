"""`foldline serve` as a process: how it starts, logs, and ends."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import threading

import httpx
import pytest

from tests.histories import chat, tool_loop, turns, user
from tests.programs import listening, until
from tests.standin import END, action, body, chunk, opened

NEAR_A_FOLD = [user("My password is hunter2."), *tool_loop(7)]


def foldline(*arguments, cwd, **environment):
    command = [sys.executable, "-m", "foldline", *arguments]
    return subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ([], "no upstream is set"),
        (["--context-strategy", "best"], "--context-strategy: Input should be 'smart'"),
        (["--config", "missing.yaml"], "missing.yaml: No such file"),
        (["--upstream", "{upstream}", "--port", "{port}"], "Address already in use"),
        (["--upstream", "{upstream}", "--host", "0.0.0.0"], "anyone could spend the stored upstream key"),
    ],
)
def test_a_bad_setting_stops_the_start_with_one_line(standin, tmp_path, flags, reason):
    flags = [flag.format(upstream=standin.url, port=httpx.URL(standin.url).port) for flag in flags]
    ended = foldline("serve", *flags, cwd=tmp_path, FOLDLINE_UPSTREAM_KEY="sk-stored", XDG_STATE_HOME=str(tmp_path))
    (line,) = ended.stderr.splitlines()
    assert (ended.returncode, line.startswith("foldline: "), reason in line) == (2, True, True)


def test_a_new_key_works_with_the_lines_that_come_with_it(launch, tmp_path):
    printed = foldline("key", "acme", cwd=tmp_path).stdout
    (tmp_path / "foldline.yaml").write_text(printed[printed.index("tenants:") :])
    client = launch("--no-context-auto-compact")
    assert client.chat([user()]).status_code == 401
    key = {"authorization": f"Bearer {re.search(r'fl-[^ ]+', printed)[0].split()[0]}"}
    assert action(client.chat([*chat(25), user()], key)) == "none"


@pytest.mark.parametrize("workers", ["1", "2"])
def test_sigterm_lets_a_stream_finish_and_the_log_holds_no_text_or_key(launch, standin, tmp_path, workers):
    client, release = launch("--workers", workers), threading.Event()
    client.chat([*NEAR_A_FOLD, *tool_loop(5)], {"x-request-id": "req-7"})

    async def slowly(request, _):
        stream = await opened(request)
        await stream.write(chunk("One"))
        await asyncio.to_thread(release.wait, 60)
        await stream.write(END)
        return stream

    standin.on_turn = slowly
    with client.stream("POST", "/v1/chat/completions", json=body([user()], stream=True)) as response:
        client.process.send_signal(signal.SIGTERM)
        until(lambda: not listening(client.base_url.port))
        release.set()
        assert response.read() == chunk("One") + END
    client.process.wait(60)
    lines = [json.loads(line) for line in client.log.read_text().splitlines()]
    assert [line["action"] for line in lines if line.get("request_id") == "req-7"] == ["compacted"]
    assert "hunter2" not in str(lines)
    assert not any(b"sk-caller" in path.read_bytes() for path in tmp_path.iterdir())


def test_workers_do_not_outlive_their_parent(launch):
    client = launch("--workers", "2")
    client.process.kill()
    assert until(lambda: not listening(client.base_url.port))


def test_a_kill_during_a_summary_loses_only_that_summary(launch, standin):
    standin.on_side_call = lambda *_: asyncio.Event().wait()
    flags = "--context-summary-model", "model"  # by default a summary is written only if it pays
    first, history = launch(*flags), [user(), *tool_loop(40, tokens=150)]
    for near in turns(history)[20:]:
        headers = first.chat(near).headers
        if int(headers["x-compaction-tokens-after"]) > 2200:
            break
    until(lambda: standin.side_calls)
    first.process.kill()
    second = launch(*flags)
    assert [action(second.chat(messages)) for messages in (near, history)] == ["reused", "compacted"]
    assert standin.turns[-3].raw == standin.turns[-2].raw


def test_workers_share_their_checkpoints_and_metrics(launch, standin):
    client = launch("--workers", "2", "--context-summary-model", "none")
    history = [user(), *tool_loop(20)]
    actions = [action(client.chat(history, {"connection": "close"})) for _ in range(30)]
    assert actions == ["compacted", *["reused"] * 29]
    until(lambda: re.search(r'requests_total\{action="reused".*\} 29', client.get("/metrics").text))
