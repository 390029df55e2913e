import contextlib
import json
import socket
import threading

import pytest
import uvicorn
from fastapi import FastAPI
from typer.testing import CliRunner

from foldline.cli.context import context
from foldline.errors import InputError
from foldline.reports.recorder import Recorder
from foldline.server.admin import admin_app
from tests.programs import free_port, until
from tests.reports.examples import noted, settings, store_in, subject, turn

HOSTILE = "[bold red]x[/] \x1b[2J\x1b]0;title\x07\x9b"


@pytest.fixture
def url(tmp_path):
    store, chosen = store_in(tmp_path), settings(admin_token="sesame")
    recorder = Recorder(store, chosen)

    @contextlib.asynccontextmanager
    async def lifespan(_):
        recorder.observe(await noted(store, f"the note {HOSTILE}", subject("abc123", label="my-task")))
        for n in range(250):
            recorder.observe(turn(subject(f"id{n}", model="home-made")))
        recorder.observe(turn(subject("abd456", label=f"{HOSTILE}\nforged row", tenant="other")))
        yield
        await recorder.close()
        await store.close()

    app = FastAPI(lifespan=lifespan)
    app.mount("/foldline/api", admin_app(chosen, store, recorder))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        until(lambda: server.started)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


def run(url, *words, token="sesame"):
    environment = {"FOLDLINE_ADMIN_TOKEN": token}
    return CliRunner().invoke(context, [*words, "--url", url], env=environment, catch_exceptions=False).output


def test_the_list_goes_through_pages(url):
    assert len(json.loads(run(url, "list", "--limit", "1000", "--json"))) == 252
    assert [row["id"] for row in json.loads(run(f"{url}/v1/", "list", "--tenant", "other", "--json"))] == ["abd456"]
    assert run(url, "list", "--limit", "2").splitlines()[-1].split()[::9] == ["id249", "unknown"]


def test_a_conversation_goes_by_its_label_or_the_start_of_its_id(url):
    run(url, "compact", "abc")
    shown = run(url, "show", "my-task")
    assert all(text in shown for text in ("abc123", "the next request will fold", "auto_compact", "the note"))
    assert json.loads(run(url, "show", "id1", "--json"))["id"] == "id1"
    with pytest.raises(InputError, match="names 2 conversations"):
        run(url, "forget", "ab")
    assert json.loads(run(url, "forget", "abc123", "--json")) == {"forgotten": True}
    with pytest.raises(InputError, match="no conversation 'my-task'"):
        run(url, "show", "my-task")


def test_users_text_cannot_steer_the_terminal(url):
    for words in (["list"], ["list", "--json"], ["show", "abc"], ["show", "abd"]):
        output = run(url, *words)
        assert "[bold red]x[/]" in output
        assert not any(danger in output for danger in ("\x1b", "\x07", "\x9b", "\nforged"))


def test_each_failure_says_what_to_do(url):
    for address, token, advice in [
        (url, "wrong", "FOLDLINE_ADMIN_TOKEN"),
        (url, "sé same", "outside ASCII"),
        (f"127.0.0.1:{free_port()}", None, "cannot reach"),
        ("http://127.0.0.1:port", None, "cannot reach"),
        (f"{url}/elsewhere", None, "answered 404"),
    ]:
        with pytest.raises(InputError, match=advice):
            run(address, "list", token=token)
    assert "abd456" in run(url, "show", "abd", "--token", "sesame", token=None)
