import os
import re
import signal
import subprocess
import sys

from foldline.cli.demo.story import story
from tests.dialects.formats import chat_offences
from tests.programs import signal_another_thread, until
from tests.standin import Client


def test_the_story_is_a_history_that_a_provider_would_accept():
    assert not chat_offences({"messages": story().messages[:-1]})


# The demo, on a disk that takes longer for each write than a server would wait.
ON_A_SLOW_DISK = """
import asyncio
from foldline.cli.demo import show
from foldline.store import circuit_breaker
from foldline.store.sqlite.store import SqliteStore

async def slowly(*arguments, **options):
    await asyncio.sleep(0.1)
    return await write(*arguments, **options)

write, SqliteStore.write, circuit_breaker.PATIENCE = SqliteStore.write, slowly, 0.001
show.run(port=0, stay=False)
"""


def test_the_demo_reports_every_turn_on_a_slow_disk(tmp_path):
    home = dict.fromkeys(("HOME", "TMPDIR", "XDG_STATE_HOME"), str(tmp_path))
    command = [sys.executable, "-c", ON_A_SLOW_DISK]
    shown = subprocess.check_output(command, cwd=tmp_path, env=os.environ | home, text=True)
    assert f"of the {len(story().turns())} turns" in shown


def test_the_demo_folds_saves_and_leaves_the_dashboard_open_until_it_is_stopped(tmp_path):
    command = [sys.executable, "-m", "foldline", "demo", "--port", "0"]
    home = dict.fromkeys(("HOME", "TMPDIR", "XDG_STATE_HOME"), str(tmp_path))
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | home, **output) as demo:
        try:
            shown = ""
            while not (dashboard := re.search(r"(http\S+)/dashboard#token=(\S+)", shown)):
                line = demo.stdout.readline()
                assert line, shown
                shown += line
            with Client(dashboard[1]) as client:
                assert client.get("/dashboard").status_code == 200
                assert client.get("/foldline/api/totals").status_code == 401
                client.headers["authorization"] = f"Bearer {dashboard[2]}"
                until(lambda: "seven billing bugs" in client.get("/foldline/api/conversations").text)
                figures = client.get("/foldline/api/totals").json()["overall"]
            signal_another_thread(demo, signal.SIGTERM)
            assert demo.wait(60) == 0
        finally:
            demo.kill()
    assert "stand-in" in shown and shown.count(": folded") >= 3
    assert f"{figures['requests_past_overflow']} of the {figures['requests']} turns" in shown
    assert figures["requests_past_overflow"] > 0 == figures["failed_requests"]
    assert re.search(rf"compacts for itself.* \${figures['money']['baseline']:.2f}", shown)
    assert re.search(r"(\d\d) of \1 sentences", shown)
    assert not list(tmp_path.iterdir())
