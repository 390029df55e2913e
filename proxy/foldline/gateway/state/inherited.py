"""What the first release stored for a caller whose id has changed since.

It told callers apart by their API keys alone. So its records are in the group of everyone with those keys, all of whom
could read them then. What a later release has stored in that group is another caller's, and is never returned.
"""

from collections.abc import Sequence

from foldline.gateway.request import ClientRequest
from foldline.gateway.state.keys import group_of
from foldline.store.format import is_from_first_release
from foldline.store.protocol import Record, Store


async def inherited(store: Store, request: ClientRequest, keys: Sequence[str]) -> Record | None:
    """The first such checkpoint or summary that would be at one of `keys` today."""
    if not (keys and request.caller.former_id):
        return None
    group, former = request.subject.group, group_of(request.caller.former_id, request.conversation)
    (record,) = await store.read([former + key.removeprefix(group) for key in keys], lifetime=0)
    if record and is_from_first_release(record.value):
        return record._replace(key=group + record.key.removeprefix(former))
    return None
