"""A whole store as JSON, and back. This uses none of Foldline's code, so it copies whatever a release wrote."""

import sqlite3
from contextlib import closing

import redis

PRAGMAS = ("application_id", "user_version")


def dump_sqlite(folder):
    files = {}
    for path in sorted([*folder.glob("*.db"), *folder.glob("*.db-reports")]):
        with closing(sqlite3.connect(path)) as db:
            pragmas = [f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};" for name in PRAGMAS]
            files[path.name] = [*pragmas, *db.iterdump()]
    return files


def load_sqlite(folder, files):
    for name, statements in files.items():
        with closing(sqlite3.connect(folder / name)) as db:
            db.executescript("\n".join(statements))


def dump_redis(port):
    """A string is written in hex, and a sorted set as its members' scores."""
    with redis.Redis("127.0.0.1", port, protocol=2) as db:

        def value(key):
            if db.type(key) == b"zset":
                return {member.decode(): score for member, score in db.zrange(key, 0, -1, withscores=True)}
            return db.get(key).hex()

        return {key.decode(): {"ttl": db.ttl(key), "value": value(key)} for key in sorted(db.keys())}


def load_redis(port, keys):
    with redis.Redis("127.0.0.1", port, protocol=2) as db:
        for key, held in keys.items():
            if isinstance(held["value"], dict):
                db.zadd(key, held["value"])
            else:
                db.set(key, bytes.fromhex(held["value"]))
            db.expire(key, held["ttl"])
