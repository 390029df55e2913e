"""Tenants' keys. They are random and long, so a plain hash is enough to store one safely."""

import hashlib
import secrets

KEY_PREFIX = "fl-"


def new_key() -> str:
    return KEY_PREFIX + secrets.token_urlsafe(32)


def key_hash(key: str) -> str:
    return "sha256:" + hashlib.sha256(key.encode()).hexdigest()
