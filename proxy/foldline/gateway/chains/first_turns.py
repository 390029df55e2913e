"""Finds the stored first turn of a conversation that has turned out to be no chain.

A first request is the same whether its client will chain or will send its whole history, so the turn may have to be
stored. The second request tells the two apart. But a client that sends its history often leaves out the answer's ids,
so `recording.py` files the turn here by what was said in it:

    {caller}:first:HASH   the id of the response, under a hash of the end user, the first request and its answer

Where two conversations have said the same, neither turn is found. One of the two may be a chain, which needs its turn.
"""

from contextlib import suppress

from foldline.core.conversation import fingerprint
from foldline.core.errors import StoreError
from foldline.dialects import content, wire
from foldline.gateway.chains.archive import PROVISIONAL_SECONDS
from foldline.gateway.chains.values import Exchange
from foldline.gateway.request import ClientRequest
from foldline.gateway.state.conversation_store import ConversationStore
from foldline.store.protocol import Record

# The generations of a record.
ONE_RESPONSE = 0
SEVERAL_RESPONSES = 1


class FirstTurns:
    def __init__(self, store: ConversationStore) -> None:
        self._store = store

    async def file(self, first_request: ClientRequest, exchange: Exchange) -> None:
        text = ""
        call_ids = []
        for item in map(wire.decode, exchange.output or ()):
            if item.get("type") == "message":
                text += content.text_of(item.get("content"))
            elif item.get("call_id"):
                call_ids.append(wire.text(item["call_id"]))

        key = _key(first_request, len(first_request.conversation), text, call_ids)
        mine = Record(key, exchange.id.encode(errors="replace"), ONE_RESPONSE)
        with suppress(StoreError):
            filed = await self._store.write(first_request, mine, PROVISIONAL_SECONDS)
            if filed.value != mine.value:
                await self._store.write(first_request, Record(key, b"", SEVERAL_RESPONSES), PROVISIONAL_SECONDS)

    async def repeated_in(self, request: ClientRequest) -> str | None:
        """The id of the response that a conversation's second request holds whole.

        None for any other request, and if no single first turn is filed under what the request repeats.
        """
        answer_starts = request.conversation.answer_starts()
        if len(answer_starts) != 1:
            return None
        text = ""
        call_ids = []
        for message in request.conversation.messages[answer_starts[0] :]:
            if message.role == "assistant":
                text += message.text
                call_ids += [call.id for call in message.calls]

        try:
            filed = await self._store.read_first_without_renewing([_key(request, answer_starts[0], text, call_ids)])
        except StoreError:
            return None
        if filed is None or filed.generation != ONE_RESPONSE:
            return None
        return filed.value.decode(errors="replace")


def _key(request: ClientRequest, first_request_length: int, answer_text: str, call_ids: list[str]) -> str:
    first_request = request.conversation.hashes[first_request_length]
    said = fingerprint(request.subject.user, first_request, answer_text.strip(), *call_ids)
    return f"{{{request.caller.id}}}:first:{said}"
