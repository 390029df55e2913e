"""Asking a provider for what it has stored, with the caller's own credentials. These calls cost no tokens."""

import asyncio
import re
import time
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote

from cachetools import LRUCache

from foldline.core.errors import UpstreamError
from foldline.core.providers import host_traits
from foldline.dialects import wire
from foldline.dialects.responses import responses, stored
from foldline.gateway.access.routing import Route
from foldline.gateway.chains.values import Exchange, Held
from foldline.gateway.request import ClientRequest, Incoming
from foldline.upstream.client import AZURE_PATHS

MOST_PAGES = 100  # of one response's input, each of 100 items
# A probe asks an upstream for one of its responses, to find out whether it stores them.
LONGEST_PROBE = 1.0  # seconds
# For how many seconds each finding is trusted.
TRUST_FOUND = 3600  # the probe got the response
TRUST_NOT_FOUND = 60  # the probe did not; the cause may have been that one response, or a passing failure
TRUST_PARENT_FAILED = 86_400  # the upstream refused or ignored a parent; finding that out again costs a whole answer
REMEMBERED_FINDINGS = 16_384

_PAGE_QUERY = (
    "order=desc&limit=100"
    "&include%5B%5D=message.input_image.image_url&include%5B%5D=computer_call_output.output.image_url"
)
_SAFE_IN_A_PATH = re.compile(r"(?!.*\.\.)\w[!-~]{0,4095}", re.ASCII)  # a client chooses the id
_ONLY_FOR_THE_POST = ("content-type", "idempotency-key")


class StoredResponses:
    """One request's view of the responses that its upstream has stored."""

    def __init__(self, incoming: Incoming, route: Route) -> None:
        self._upstream = route.upstream
        self._headers = {name: value for name, value in route.headers.items() if name not in _ONLY_FOR_THE_POST}
        azure_prefix = incoming.path.partition(responses.PATH)[0] if incoming.path.startswith(AZURE_PATHS) else ""
        self._path = azure_prefix + responses.PATH
        self._query = incoming.query  # which holds Azure's api-version
        self._responses: dict[str, wire.Json | None] = {}

    async def response(self, id: str) -> wire.Json | None:
        if id not in self._responses:
            found = await self._get(id)
            self._responses[id] = found if found and stored.id_of(found) else None
        return self._responses[id]

    async def output_alone(self, id: str) -> Exchange | None:
        """The exchange without its input. None unless the response is finished."""
        response = await self.response(id)
        if response is None or not stored.is_finished(response):
            return None
        ids, items = stored.output_of(response)
        return Exchange(id, stored.parent_of(response), None, items, ids, Held(self._upstream.name, id, None))

    async def input_of(self, id: str) -> tuple[bytes, ...] | None:
        """That response's own input. Some providers list its whole chain, so listing stops at the parent's output."""
        response = await self.response(id)
        if response is None or response.get("conversation"):
            return None
        parents_items: set[str] = set()
        if stored.parent_of(response):
            parent = await self.response(stored.parent_of(response))
            if parent is None:
                return None
            parents_items = set(stored.output_of(parent).ids) - {""}

        newest_first: list[bytes] = []
        after = ""
        for _ in range(MOST_PAGES):
            page = await self._get(id, "/input_items", _PAGE_QUERY + after)
            if page is None or not isinstance(page.get("data"), list):
                return None
            items = wire.mappings(page["data"])
            for item in items:
                if stored.id_of(item) in parents_items:
                    return tuple(reversed(newest_first))
                newest_first.append(stored.listed_input(item))
            if not (items and page.get("has_more")):
                return tuple(reversed(newest_first))
            after = f"&after={quote(stored.id_of(items[-1]), safe='', errors='replace')}"
        return None

    async def _get(self, id: str, below: str = "", query: str = "") -> wire.Json | None:
        if not _SAFE_IN_A_PATH.fullmatch(id):
            return None
        path = f"{self._path}/{quote(id, safe='')}{below}"
        url = self._upstream.url_of(path, "&".join(filter(None, (self._query, query))))
        try:
            response = await self._upstream.send("GET", url, self._headers)
            try:
                body = await self._upstream.read_all(response)
            finally:
                response.close()
        except UpstreamError:
            return None
        return wire.decode(body) if response.status == 200 else None


class _Finding(NamedTuple):
    stores: bool
    until: float


class StoringUpstreams:
    """Which upstreams store responses.

    One that does not may ignore a parent and answer without the history. Sending the whole history is right in either
    case, so an upstream counts as storing only if it is known to, or has given one of its responses back.
    """

    def __init__(self) -> None:
        self._findings = LRUCache[tuple[str, str, str], _Finding](REMEMBERED_FINDINGS)

    async def holds(self, request: ClientRequest, held: Held | None) -> bool:
        upstream = request.route.upstream
        if held is None or held.upstream != upstream.name:
            return False
        finding = self._findings.get(_key(request))
        if finding and time.monotonic() < finding.until:
            return finding.stores
        if host_traits(upstream.host).stores_responses:
            return True
        response = None
        with suppress(TimeoutError):
            async with asyncio.timeout(LONGEST_PROBE):
                response = await StoredResponses(request.incoming, request.route).response(held.response_id)
        stores = response is not None
        trusted_for = TRUST_FOUND if stores else TRUST_NOT_FOUND
        self._findings[_key(request)] = _Finding(stores, time.monotonic() + trusted_for)
        return stores

    def mark_as_not_storing(self, request: ClientRequest) -> None:
        """Records that the request's upstream has refused a parent or ignored one."""
        self._findings[_key(request)] = _Finding(False, time.monotonic() + TRUST_PARENT_FAILED)


def _key(request: ClientRequest) -> tuple[str, str, str]:
    """A finding holds for one upstream, model and caller.

    An upstream may pass each model on to a different server, and a caller's key may lack the right to read responses.
    """
    return request.route.upstream.settings.url, request.model, request.caller.id
