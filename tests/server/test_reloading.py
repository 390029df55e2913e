"""New settings for a `foldline serve` that keeps running."""

import asyncio
import contextlib
import json
import signal
import threading

import psutil
import pytest
import yaml

from foldline.config.watching import WatchedSettings
from foldline.core.errors import InputError
from foldline.gateway.access.callers import key_hash
from foldline.server.reloading import Reloader
from tests.histories import tool_loop, user
from tests.programs import until
from tests.standin import END, action, body, chunk, opened, standing_in

ANY_WORKER = {"connection": "close"}


@pytest.fixture
def write(tmp_path):
    return lambda **settings: (tmp_path / "foldline.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))


def logged(client, words):
    """The processes that have said so, once for each time."""
    lines = map(json.loads, client.log.read_text().split("\n")[:-1])
    return [line["pid"] for line in lines if words in line["message"]]


def strategy(client):
    return client.chat([user()], ANY_WORKER).headers["x-compaction-strategy"]


def keyed(key):
    return {"acme": {"keys": [key_hash(key)]}}


def status_with(client, key):
    return client.chat([user()], ANY_WORKER | {"authorization": f"Bearer {key}"}).status_code


def workers_of(client):
    return [child for child in psutil.Process(client.process.pid).children() if "spawn_main" in str(child.cmdline())]


@pytest.mark.parametrize(("workers", "processes"), [("1", 1), ("2", 3)])
def test_a_changed_file_and_sighup_reach_every_process(launch, write, workers, processes):
    write(tenants=keyed("fl-old"), admin_token="old")
    client = launch("--workers", workers)
    write(tenants=keyed("fl-new"), admin_token="new")
    until(lambda: len(logged(client, "were reloaded")) == processes, 60)
    until(lambda: {(status_with(client, "fl-old"), status_with(client, "fl-new")) for _ in range(10)} == {(401, 200)})
    for token, status in [("old", 401), ("new", 200)]:
        assert client.get("/foldline/api/totals", headers={"authorization": f"Bearer {token}"}).status_code == status
    client.process.send_signal(signal.SIGHUP)
    until(lambda: len(logged(client, "were reloaded")) == 2 * processes)
    assert len(set(logged(client, "were reloaded"))) == processes


def test_a_bad_file_keeps_the_last_good_settings_even_in_a_new_worker(launch, write):
    client = launch("--workers", "2")
    write(context={"strategy": "truncate"})
    until(lambda: len(logged(client, "were reloaded")) == 3, 60)
    write(context={"stratgy": "slim"})
    until(lambda: len(logged(client, "did you mean 'strategy'")) == 3)
    until(lambda: "foldline_settings_refused 1" in client.get("/metrics").text)
    assert strategy(client) == "truncate"
    old_workers = workers_of(client)
    client.process.send_signal(signal.SIGTTIN)  # on which uvicorn adds one, just as it replaces one that died
    until(lambda: len(workers_of(client)) == 3, 60)
    with contextlib.ExitStack() as stack:
        for worker in old_workers:
            worker.suspend()
            stack.callback(worker.resume)
        assert strategy(client) == "truncate"
    write(context={"strategy": "off"})
    until(lambda: strategy(client) == "off")
    until(lambda: "foldline_settings_refused 0" in client.get("/metrics").text)


def test_a_stream_and_a_fold_outlast_a_reload(launch, write, standin):
    client, release, history = launch("--context-summary-model", "none"), threading.Event(), [user(), *tool_loop(9)]
    assert action(client.chat(history)) == "compacted"

    async def slowly(request, _):
        standin.on_turn, stream = None, await opened(request)
        await stream.write(chunk("One"))
        await asyncio.to_thread(release.wait, 60)
        await stream.write(END)
        return stream

    standin.on_turn = slowly
    with client.stream("POST", "/v1/chat/completions", json=body([user()], stream=True)) as response:
        write(upstream_key="sk-new", upstream_timeout=99)
        until(lambda: client.chat([user()]) and standin.turns[-1].headers["authorization"] == "Bearer sk-new")
        release.set()
        assert response.read() == chunk("One") + END
    assert action(client.chat(history)) == "reused"


def test_an_upstream_that_moves_has_its_window_found_again(launch, write, standin):
    write(upstreams={"main": {"url": standin.url}})
    client = launch()
    before = int(client.chat([user()]).headers["x-compaction-budget"])
    with standing_in(window=40_000, listed=40_000) as larger:
        write(upstreams={"main": {"url": larger.url}}, limits={"messages": 1})
        until(lambda: client.chat([user()]) and larger.turns)
        assert int(client.chat([user()]).headers["x-compaction-budget"]) > 5 * before
        assert "limits.messages" in client.chat([user()] * 2).text


@pytest.fixture
def reloader(tmp_path, monkeypatch, write):
    monkeypatch.chdir(tmp_path)
    write(host="0.0.0.0", upstream_key="sk-stored", tenants=keyed("fl-key"))
    source = WatchedSettings(None, {"upstream": "http://127.0.0.1:9/v1"})
    return Reloader(source.load(), source)


def settles(reloader):
    """A change is taken once it has stood for one poll."""
    assert not reloader.poll()
    return reloader.poll()


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "foldline.yaml: it is now missing"),
        ("", "foldline.yaml: it is now empty"),
        *((blank, "foldline.yaml: it is now empty") for blank in ("\r\n", "\ufeff", "# Settings\n", "---\n")),
        ("host: 0.0.0.0", "no tenant has a key any more"),
        ("tenants: [", "foldline.yaml, line 1"),
        ("upstream_key: ${NO_SUCH_VARIABLE}", "NO_SUCH_VARIABLE is not set"),
        ("host: 127.0.0.1\nupstream_key: sk-stored", "on 0.0.0.0 anyone could spend"),
    ],
)
def test_what_would_stop_a_start_or_drop_the_keys_is_refused_once(reloader, tmp_path, caplog, content, reason):
    old, file = reloader.settings, tmp_path / "foldline.yaml"
    file.unlink() if content is None else file.write_text(content)
    assert not (settles(reloader) or reloader.poll())
    assert reloader.settings is old
    assert [reason in message for message in caplog.messages] == [True]


def test_a_setting_that_takes_a_restart_is_named_and_the_rest_apply(reloader, write, caplog):
    write(
        host="0.0.0.0", port=1, store="redis://:hunter2@127.0.0.1", context={"strategy": "off"}, tenants=keyed("fl-key")
    )
    assert settles(reloader)
    assert (reloader.settings.port, reloader.settings.context.strategy) == (3653, "off")
    assert "a change to port, store takes a restart" in caplog.messages


def test_the_admin_token_may_change_but_not_vanish(reloader, write, caplog):
    """The tokens differ in length, since many systems give two writes within a few milliseconds the same time."""
    for token, taken in (({"admin_token": "sesame"}, True), ({"admin_token": "rye"}, True), ({}, False)):
        write(host="0.0.0.0", tenants=keyed("fl-key"), **token)
        assert settles(reloader) == taken
    assert reloader.settings.admin_token.get_secret_value() == "rye"
    assert "admin_token is gone" in caplog.text


def test_a_key_in_dotenv_is_reloaded(reloader, tmp_path):
    (tmp_path / ".env").write_text("FOLDLINE_UPSTREAM_KEY=sk-rotated")
    assert settles(reloader)
    assert reloader.settings.upstream_key.get_secret_value() == "sk-rotated"


def test_a_link_that_is_pointed_elsewhere_counts_as_a_change(tmp_path):
    """As Kubernetes updates a mounted ConfigMap."""
    for version, port in (("a", 1), ("b", 2)):
        (tmp_path / version).write_text(f"port: {port}")
        (tmp_path / f"to-{version}").symlink_to(version)
    source = WatchedSettings(tmp_path / "to-a", {})
    assert source.load().port == 1
    (tmp_path / "to-b").replace(tmp_path / "to-a")
    assert [source.has_changed(), source.has_changed(), source.load().port] == [False, True, 2]
    (tmp_path / "b").unlink()
    with pytest.raises(InputError, match="missing"):
        source.load()
