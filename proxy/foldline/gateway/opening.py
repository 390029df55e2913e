"""From an incoming request to its `Exchange`: whose it is, what it says, and where it is to go."""

import asyncio
from dataclasses import replace
from functools import partial
from urllib.parse import unquote

from foldline.compaction.commands import live_command, without_commands
from foldline.config.settings import LONGEST_NAME
from foldline.core.conversation import Conversation, fingerprint
from foldline.core.errors import Refusal
from foldline.dialects import wire
from foldline.dialects.dialect import Request
from foldline.dialects.parsing.reader import Reader
from foldline.gateway.access.callers import Caller, Callers, forces
from foldline.gateway.access.routing import Router
from foldline.gateway.exchange import Exchange, Incoming
from foldline.gateway.fail_open import FailingOpen
from foldline.reports.events import Subject
from foldline.upstream.client import DEPLOYMENT

READ_IN_A_THREAD_FROM = 32_000  # bytes


async def open_exchange(incoming: Incoming, callers: Callers, reader: Reader, router: Router) -> Exchange:
    caller = callers.identify(incoming.headers)
    request, readable = await _read(incoming, caller, reader)
    if len(request.model) > LONGEST_NAME:
        raise Refusal(f"'model' is longer than {LONGEST_NAME} characters.", param="model")
    policy = callers.policy(caller, request.model, incoming.headers)
    route = router.route(caller, request.model, incoming.headers).as_json()
    history, command = request.conversation, None
    if policy.commands and not policy.shadow:
        history, command = without_commands(history), live_command(history)
    filtered = history is not request.conversation
    return Exchange(
        incoming,
        caller,
        replace(request, conversation=history) if filtered else request,
        policy,
        route,
        _subject(caller, request.model, history, incoming.headers.get("x-conversation-id", "")[:LONGEST_NAME]),
        command=command,
        filtered=filtered,
        asked=forces(incoming.headers) or (command or "").startswith("compact"),
        degraded=[] if readable else ["error"],
    )


async def _read(incoming: Incoming, caller: Caller, reader: Reader) -> tuple[Request, bool]:
    deployment = DEPLOYMENT.match(incoming.path)
    model = unquote(deployment[1]) if deployment else ""
    with FailingOpen():
        read = partial(reader.read, incoming.dialect, incoming.body, caller.id, model)
        return read() if len(incoming.body) < READ_IN_A_THREAD_FROM else await asyncio.to_thread(read), True
    fields = wire.decode(incoming.body)
    model = wire.text(fields.get("model")) or model
    return Request(incoming.dialect, incoming.body, fields, model, Conversation(len), 0, 0, ()), False


def _subject(caller: Caller, model: str, conversation: Conversation, label: str) -> Subject:
    answered = next((n for n, message in enumerate(conversation.messages, 1) if message.role == "assistant"), None)
    id = fingerprint(caller.id, label or conversation.hashes[answered or len(conversation)])[:20]
    # By the first message too, so that one busy key does not put all its traffic on one node of a cluster.
    group = fingerprint(caller.id, conversation.hashes[min(len(conversation), 1)])
    return Subject(id, label or id, f"{{{group}}}", caller.tenant_name, model, not label and answered is None)
