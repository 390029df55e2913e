"""From an incoming request to a `ClientRequest`: whose it is, what it says, what it may cause and where it goes."""

import asyncio
import time
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from urllib.parse import unquote

from foldline.agents.identity import conversation_id, identify
from foldline.compaction.commands import live_command, without_commands
from foldline.config.settings import LONGEST_NAME
from foldline.core.conversation import Conversation, fingerprint
from foldline.core.errors import Refusal
from foldline.dialects import wire
from foldline.dialects.dialect import Request
from foldline.dialects.parsing.reader import Reader
from foldline.gateway.access.callers import Caller, Callers, forces
from foldline.gateway.access.routing import Router
from foldline.gateway.request import ClientRequest, Incoming, Mode
from foldline.gateway.state.keys import group_of
from foldline.reports.events import Subject
from foldline.upstream.client import DEPLOYMENT

PARSE_IN_A_THREAD_FROM = 32_000  # bytes


async def parse(incoming: Incoming, caller: Caller, reader: Reader) -> Request:
    read = partial(reader.read, incoming.dialect, incoming.body, caller.id, _deployment(incoming))
    return read() if len(incoming.body) < PARSE_IN_A_THREAD_FROM else await asyncio.to_thread(read)


def admit(
    incoming: Incoming, caller: Caller, read: Request | None, callers: Callers, router: Router, *, preview: bool
) -> ClientRequest:
    """`read` is None after a bug in the parser."""
    parsed = read or _unparsed(incoming)
    if len(parsed.model) > LONGEST_NAME:
        raise Refusal(f"'model' is longer than {LONGEST_NAME} characters.", param="model")
    policy = callers.policy(caller, parsed.model, incoming.headers)
    agent = identify(incoming.headers, _system_blocks(parsed))
    if agent.name:
        parsed = replace(parsed, conversation=replace(parsed.conversation, agent=agent.name))
    commands = caller.tenant.commands if policy.commands and not policy.shadow else ()
    history = without_commands(parsed.conversation, commands)
    user = _end_user(parsed)
    label = incoming.headers.get("x-conversation-id")
    if not label and (session := conversation_id(agent, incoming.headers, parsed.fields)):
        subject = _subject(caller, parsed.model, history, session, user="")  # no two users have one session id
    else:
        subject = _subject(caller, parsed.model, history, label or "", user)
    policy = policy.for_conversation(subject.id)
    history = parsed.conversation if policy.shadow else history
    typed = None if policy.shadow else live_command(parsed.conversation, commands)
    command, _, focus = (typed or "").partition(" ")
    focus_refused = bool(focus) and not caller.may_set_a_focus
    if focus_refused:
        focus = ""
    may_spend = caller.full_commands or not command
    calls = may_spend and not (preview or policy.shadow)
    filtered = history is not parsed.conversation
    return ClientRequest(
        incoming,
        caller,
        replace(parsed, conversation=history) if filtered else parsed,
        policy.model_copy(update={"summary_focus": focus, "summary_mode": "regenerate"}) if focus else policy,
        router.route(caller, parsed.model, incoming.headers).as_json(),
        subject._replace(user=user, arrived=time.time()),
        Mode(stores=not preview, calls=calls, rewrites=not policy.shadow, prompts=not command),
        command or None,
        refocuses=bool(focus),
        focus_refused=focus_refused,
        filtered=filtered,
        asks_for_fold=forces(incoming.headers) or command == "compact",
        unreadable=read is None,
    )


def _unparsed(incoming: Incoming) -> Request:
    """Enough of a request to route it."""
    fields = wire.decode(incoming.body)
    model = wire.text(fields.get("model")) or _deployment(incoming)
    return Request(incoming.dialect, incoming.body, fields, model, Conversation(len), 0, 0, ())


def _deployment(incoming: Incoming) -> str:
    """Azure names the model in the path."""
    return unquote(named[1]) if (named := DEPLOYMENT.match(incoming.path)) else ""


def _system_blocks(request: Request) -> list[str]:
    """The first two of the system prompt, in one of which an agent introduces itself."""
    blocks = wire.parts(request.fields.get("system") or request.fields.get("instructions"))
    leading = (message.text for message in request.conversation.leading if message.text)
    return list(islice(chain((wire.text(block.get("text")) for block in blocks), leading), 2))


def _end_user(request: Request) -> str:
    """The person whom the client acts for, as OpenAI's APIs and Anthropic's name them."""
    fields, metadata = request.fields, request.fields.get("metadata")
    names = fields.get("user"), fields.get("safety_identifier"), isinstance(metadata, dict) and metadata.get("user_id")
    return next((str(name)[:LONGEST_NAME] for name in names if name), "")


def _subject(caller: Caller, model: str, conversation: Conversation, label: str, user: str) -> Subject:
    answered = next((n for n, message in enumerate(conversation.messages, 1) if message.role == "assistant"), None)
    name = label[:LONGEST_NAME] or conversation.hashes[answered or len(conversation)]
    id = (fingerprint(caller.id, name, user) if user else fingerprint(caller.id, name))[:20]
    group = group_of(caller.id, conversation)
    return Subject(id, _cut(label) or id, group, caller.tenant_name, model, not label and answered is None)


def _cut(label: str) -> str:
    """A label holds a header's bytes, and one that ended within a character would no longer read as UTF-8."""
    end = LONGEST_NAME
    while end > LONGEST_NAME - 3 and "\x80" <= label[end : end + 1] <= "\xbf":
        end -= 1
    return label[:end]
