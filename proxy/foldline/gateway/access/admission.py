"""From an incoming request to a `ClientRequest`: whose it is, what it says, what it may cause and where it goes."""

import asyncio
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

from foldline.agents.identity import agent_session_id, identify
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
from foldline.gateway.state.audience import audience_of
from foldline.gateway.state.keys import group_of
from foldline.reports.events import Subject
from foldline.upstream.client import DEPLOYMENT

PARSE_IN_A_THREAD_FROM = 32_000  # bytes; a smaller body is parsed sooner than a thread is woken
INTRODUCING_BLOCKS = 2  # an agent names itself in the first or the second block of its system prompt
ID_LENGTH = 20  # characters of a conversation's id


class _Command(NamedTuple):
    """The `/context` command that the person has just typed. Its name is None if they have typed none."""

    name: str | None = None
    focus: str = ""
    focus_refused: bool = False


async def parse(incoming: Incoming, caller: Caller, reader: Reader) -> Request:
    read = partial(reader.read, incoming.dialect, incoming.body, caller.id, _deployment(incoming))
    if len(incoming.body) < PARSE_IN_A_THREAD_FROM:
        return read()
    return await asyncio.to_thread(read)


def admit(
    incoming: Incoming, caller: Caller, parsed: Request | None, callers: Callers, router: Router, *, preview: bool
) -> ClientRequest:
    """`parsed` is None after a bug in the parser."""
    headers, unreadable = incoming.headers, parsed is None
    parsed = parsed or _unparsed(incoming)
    if len(parsed.model) > LONGEST_NAME:
        raise Refusal(f"'model' is longer than {LONGEST_NAME} characters.", param="model")
    tenant_policy = callers.policy(caller, parsed.model, headers)

    agent = identify(headers, _system_blocks(parsed))
    as_sent = replace(parsed.conversation, agent=agent.name) if agent.name else parsed.conversation
    commands = caller.tenant.commands if tenant_policy.commands and not tenant_policy.shadow else ()
    history = without_commands(as_sent, commands)
    subject = _subject(caller, parsed, history, headers, agent_session_id(agent, headers, parsed.fields))

    policy = tenant_policy.for_conversation(_id_at_first_request(caller, subject, as_sent))
    if policy.shadow:  # the model is sent the commands like any other text
        history, commands = as_sent, ()
    command = _typed_command(as_sent, commands, caller)
    if command.focus:
        policy = policy.model_copy(update={"summary_focus": command.focus, "summary_mode": "regenerate"})

    may_spend = caller.full_commands or command.name is None
    mode = Mode(
        may_store=not preview,
        may_make_side_calls=may_spend and not (preview or policy.shadow),
        rewrites=not policy.shadow,
        prompts=command.name is None,
    )
    history_with_commands = None if history is as_sent else as_sent
    return ClientRequest(
        incoming,
        caller,
        parsed if history is parsed.conversation else replace(parsed, conversation=history),
        policy,
        router.route(caller, parsed.model, headers).as_json(),
        subject,
        mode,
        audience_of(subject.user, headers, history_with_commands),
        command=command.name,
        refocuses=bool(command.focus),
        focus_refused=command.focus_refused,
        history_with_commands=history_with_commands,
        forces_fold=forces(headers),
        rollout=0 if tenant_policy.shadow else tenant_policy.rollout,
        unreadable=unreadable,
    )


def _unparsed(incoming: Incoming) -> Request:
    """Enough of a request to route it."""
    fields = wire.decode(incoming.body)
    model = wire.text(fields.get("model")) or _deployment(incoming)
    return Request(incoming.dialect, incoming.body, fields, model, Conversation(len), 0, 0, ())


def _deployment(incoming: Incoming) -> str:
    """Azure names the model in the path."""
    named = DEPLOYMENT.match(incoming.path)
    return unquote(named[1]) if named else ""


def _system_blocks(request: Request) -> list[str]:
    """The start of the system prompt, wherever the API has it."""
    blocks = wire.parts(request.fields.get("system") or request.fields.get("instructions"))
    texts = [wire.text(block.get("text")) for block in blocks]
    texts += [message.text for message in request.conversation.system_messages if message.text]
    return texts[:INTRODUCING_BLOCKS]


def _typed_command(conversation: Conversation, allowed: Collection[str], caller: Caller) -> _Command:
    typed = live_command(conversation, allowed)
    if not typed:
        return _Command()
    name, _, focus = typed.partition(" ")
    if focus and not caller.may_set_a_focus:
        return _Command(name, focus_refused=True)
    return _Command(name, focus)


def _subject(
    caller: Caller, parsed: Request, history: Conversation, headers: Mapping[str, str], agent_session: str | None
) -> Subject:
    """A conversation is known by the client's label, else by its agent's session, else by its opening exchange."""
    user = _end_user(parsed)
    own_label = headers.get("x-conversation-id")
    label = own_label or agent_session or ""
    opening = _through_first_answer(history)
    name = label[:LONGEST_NAME] or history.hashes[opening or len(history)]

    # Two users can have one label or one opening, but never one session.
    known_by_session = bool(agent_session) and not own_label
    parts = (name, user) if user and not known_by_session else (name,)
    id = fingerprint(caller.id, *parts)[:ID_LENGTH]
    return Subject(
        id,
        label=_cut_label(label) or id,
        group=group_of(caller.id, history),
        tenant=caller.tenant_name,
        model=parsed.model,
        provisional=not label and not opening,
        user=user,
        arrived=time.time(),
        caller_and_user_hash=fingerprint(caller.id, user) if user else caller.id,
    )


def _id_at_first_request(caller: Caller, subject: Subject, as_sent: Conversation) -> str:
    """The id by which a rollout chooses a conversation's group. It is the same on every turn.

    A conversation without a label gets another `subject.id` once the model has answered. So this id is made only from
    the messages before that answer. They include any `/context` command, which in shadow mode the model answers.
    """
    if subject.has_label:
        return subject.id
    return fingerprint(caller.id, as_sent.hashes[_length_of_first_request(as_sent)], subject.user)


def _length_of_first_request(conversation: Conversation) -> int:
    """How many messages come before the first answer to a user. A greeting with which an app opens is no answer."""
    user_has_spoken = False
    for index, message in enumerate(conversation.messages):
        if message.role == "user":
            user_has_spoken = True
        elif message.role == "assistant" and user_has_spoken:
            return index
    return len(conversation)


def _end_user(request: Request) -> str:
    """The person whom the client acts for, as OpenAI's APIs and Anthropic's name them."""
    fields = request.fields
    name = fields.get("user") or fields.get("safety_identifier")
    if not name and isinstance(fields.get("metadata"), dict):
        name = fields["metadata"].get("user_id")
    return str(name)[:LONGEST_NAME] if name else ""


def _through_first_answer(conversation: Conversation) -> int:
    """How many messages there are up to and including the model's first. 0 if it has not answered yet."""
    for length, message in enumerate(conversation.messages, 1):
        if message.role == "assistant":
            return length
    return 0


def _cut_label(label: str) -> str:
    """A label holds a header's bytes. It is cut between characters, so that it still reads as UTF-8."""
    end = LONGEST_NAME
    longest_continuation = 3  # bytes of one character, after its first
    while end > LONGEST_NAME - longest_continuation and "\x80" <= label[end : end + 1] <= "\xbf":
        end -= 1
    return label[:end]
