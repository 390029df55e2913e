"""The keys under which the gateway stores things. They are part of the stored format, and must not change."""

from functools import lru_cache

from foldline.core.conversation import fingerprint
from foldline.gateway.request import ClientRequest


def checkpoint_prefix(request: ClientRequest) -> str:
    """A checkpoint's key is this, and then the hash of the messages that it covers."""
    return f"{request.subject.group}:checkpoint:{_shape(request.dialect.NAME, request.model, request.policy.shape)}:"


def checkpoint_key(request: ClientRequest, length: int) -> str:
    return checkpoint_prefix(request) + request.conversation.hashes[length]


def summary_key(request: ClientRequest, length: int) -> str:
    return f"{request.subject.group}:summary:{request.conversation.hashes[length]}"


@lru_cache(256)
def _shape(*settings: str) -> str:
    return fingerprint(*settings)[:16]
