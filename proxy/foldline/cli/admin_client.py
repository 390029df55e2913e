"""The admin API, as `foldline context` calls it. Whatever goes wrong is an `InputError` that says what to do."""

import re
from collections.abc import Iterator, Mapping
from typing import TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from foldline.cli.own_proxy import saved_token
from foldline.core.errors import InputError
from foldline.reports.views import ConversationPage, ConversationRow

View = TypeVar("View", bound=BaseModel)

PAGE = 200
TIMEOUT = httpx.Timeout(30, read=300)  # erasing a large tenant takes a while


class AdminClient:
    def __init__(self, url: str, token: str | None) -> None:
        if token and not re.fullmatch(r"[!-~]+", token):
            raise InputError("the admin token cannot hold spaces or characters outside ASCII")
        self._url = re.sub(r"/(v1|dashboard|foldline/api)$", "", (url if "://" in url else f"http://{url}").rstrip("/"))
        token = token or saved_token(self._url)
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        # An HTTP proxy of the environment's would look for localhost on its own machine.
        self._http = httpx.Client(
            timeout=TIMEOUT, trust_env=not re.match(r"\w+://(localhost|127\.|\[::1\])", self._url)
        )

    def conversations(self, **filters: object) -> Iterator[ConversationRow]:
        query = {"limit": PAGE, **filters}
        while True:
            page = self.read(ConversationPage, "/conversations", query)
            yield from page.conversations
            if not page.next:
                return
            query["cursor"] = page.next

    def path_of(self, name: str) -> str:
        """A conversation goes by its id, its label, or the start of its id."""
        exact, begun = [], []
        for row in self.conversations(search=name):
            if row.id == name:
                return _path(row.id)
            if row.label == name:
                exact.append(row.id)
            elif name and row.id.startswith(name):
                begun.append(row.id)
        found = exact or begun
        if not found:
            raise InputError(f"there is no conversation {name!r}; `foldline context list` shows them")
        if len(found) > 1:
            raise InputError(f"{name!r} names {len(found)} conversations; give one of {', '.join(found[:5])}")
        return _path(found[0])

    def read(self, view: type[View], path: str, query: Mapping[str, object] | None = None, method: str = "GET") -> View:
        try:
            return view.model_validate_json(self.call(method, path, query).content)
        except ValidationError:
            raise InputError(f"{self._url} does not answer as this release of Foldline does") from None

    def call(self, method: str, path: str, query: Mapping[str, object] | None = None) -> httpx.Response:
        given = {name: str(value) for name, value in (query or {}).items() if value is not None}
        try:
            answer = self._http.request(method, f"{self._url}/foldline/api{path}", params=given, headers=self._headers)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise InputError(f"cannot reach Foldline at {self._url}: {error}; name it with --url") from error
        if answer.status_code == 401:
            raise InputError("the admin token is missing or wrong; give --token or FOLDLINE_ADMIN_TOKEN")
        if not answer.is_success:
            raise InputError(f"{self._url} answered {answer.status_code}: {_detail(answer)}")
        return answer


def _path(conversation: str) -> str:
    return f"/conversations/{quote(conversation, safe='')}"


def _detail(answer: httpx.Response) -> str:
    try:
        return repr(answer.json()["detail"])
    except (ValueError, LookupError, TypeError):
        return answer.reason_phrase
