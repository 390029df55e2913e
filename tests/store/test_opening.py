import asyncio
import contextlib
import sqlite3
import stat
import subprocess
import sys

import pytest

from foldline.core.errors import InputError
from foldline.store.protocol import Change, Record
from foldline.store.sqlite.store import SqliteStore
from foldline.store.urls import open_store

pytestmark = pytest.mark.usefixtures("patient")


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ("postgres://u:hunter2@127.0.0.1", "expected sqlite"),
        ("redis://:hunter2@", "HOST"),
        ("redis://:hunter2/x@127.0.0.1", "percent-encode"),
        ("rediss://u:1?hunter2@127.0.0.1", "percent-encode"),
        ("redis://u:1#hunter2@127.0.0.1", "percent-encode"),
        ("redis://:hunter2@127.0.0.1:port", "PORT"),
        ("redis://:hunter2@[::1", "HOST"),
        ("redis://:hunter2@a..b", "HOST"),
        ("redis://:hunter2@127.0.0.1/zero", "DB"),
        ("redis+cluster://:hunter2@127.0.0.1/2", "database 0"),
        ("redis://127.0.0.1?password=hunter2", "only rediss"),
        ("rediss://127.0.0.1?password=hunter2", "unknown parameter 'password'"),
        ("rediss://127.0.0.1?ssl_ca_certs=missing.pem", "no file 'missing.pem'"),
        ("rediss://127.0.0.1?ssl_check_hostname=maybe", "true or false"),
        ("redis://:hunter2@a,b", "HOST"),
        ("redis+sentinel://:hunter2@127.0.0.1", "NAME"),
        ("redis+sentinel://:hunter2@127.0.0.1,/main", "NAME"),
        ("redis+sentinel://127.0.0.1/main?password=hunter2", "sentinel_password"),
        ("sqlite:///:memory:", "expected a file"),
        ("sqlite:///folder/", "expected a file"),
        ("sqlite:///~no-such-user/state.db", "home folder"),
    ],
)
def test_a_malformed_url_is_explained_without_its_password(wrong, cause):
    with pytest.raises(InputError, match=cause) as caught:
        open_store(wrong, 600)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("path", ["{}/new/state.db", "new/state.db", "~/new/state.db"])
async def test_the_file_is_made_on_first_use_and_is_private(opened, tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    store = opened(f"sqlite:///{path.format(tmp_path)}")
    assert not (tmp_path / "new").exists()
    await store.write(Record("{g}", b"note"))
    await store.change([Change("{g}", add={"n": 1})])
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in (tmp_path / "new").iterdir()}
    assert modes.keys() >= {"state.db", "state.db-wal", "state.db-reports"}
    assert set(modes.values()) == {0o600}


async def test_expired_rows_are_swept_from_the_file(opened, tmp_path):
    store = opened(f"sqlite:///{tmp_path}/state.db", retention=0.05)
    for n in range(50):
        await store.write(Record(f"{{{n}}}", b"note"))
    await store.change([Change("{g}", add={"n": 1})])
    count = "SELECT (SELECT count(*) FROM records) + (SELECT count(*) FROM tables) + (SELECT count(*) FROM numbers)"
    with contextlib.closing(sqlite3.connect(tmp_path / "state.db")) as db:
        db.execute("ATTACH ? AS reports", [f"{tmp_path}/state.db-reports"])
        async with asyncio.timeout(60):
            while db.execute(count).fetchone()[0]:
                await asyncio.sleep(0.01)


WORKER = """
import asyncio, sys
from pathlib import Path
from foldline.store.protocol import Change, Record
from foldline.store.sqlite.store import SqliteStore

async def main():
    store = SqliteStore(Path(sys.argv[1]), 600)
    for n in range(100):
        print((await store.write(Record(f"{{{n}}}", sys.argv[2].encode()))).value)
        await store.change([Change("{g}", add={"n": 1})])
    await store.close()

asyncio.run(main())
"""


async def test_processes_that_start_together_share_one_new_file(opened, tmp_path):
    command = [sys.executable, "-c", WORKER, tmp_path / "state.db"]
    workers = [subprocess.Popen([*command, name], stdout=subprocess.PIPE) for name in "abcd"]
    winners = {worker.communicate()[0] for worker in workers}
    assert len(winners) == 1
    assert await opened(f"sqlite:///{tmp_path}/state.db").tables(["{g}"]) == [{"n": 400}]


@pytest.mark.parametrize("pattern", ["state.db", "state.db-reports", "*"])
async def test_a_deleted_file_is_made_anew_and_is_shared_again(opened, tmp_path, caplog, monkeypatch, pattern):
    # A sweep would start on the new files while this test is still deleting the old ones.
    monkeypatch.setattr(SqliteStore, "_start_sweeping", lambda _: None)
    url, old, new = f"sqlite:///{tmp_path}/state.db", Record("{g}:old", b"old"), Record("{g}:new", b"new")
    first, second = opened(url), opened(url)
    for store in (first, second):
        await store.write(old)
        await store.read([old.key])
        await store.change([Change("{g}", add={"n": 1})])
    for file in tmp_path.glob(pattern):
        file.unlink()
    await asyncio.gather(*(store.write(new) for store in (first, second)))
    await asyncio.gather(*(store.change([Change("{g}", add={"n": 10})]) for store in (first, second)))
    records_stay = pattern == "state.db-reports"
    for store in (first, second, opened(url)):
        assert await store.read([old.key], [new.key]) == [old if records_stay else None, new]
        assert await store.tables(["{g}"]) == [{"n": 22 if pattern == "state.db" else 20}]
    assert records_stay or "state.db was deleted" in caplog.text
