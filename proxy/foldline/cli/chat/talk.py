"""One conversation with a proxy. An exchange that fails before its first word leaves the history as it was."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import httpx

from foldline.core.errors import InputError, UpstreamError
from foldline.dialects import chat, sse, wire
from foldline.dialects.dialect import Json

MODELS_NAMED = 8


@dataclass(slots=True)
class ChatSession:
    http: httpx.Client
    model: str
    history: list[Json] = field(default_factory=list)
    headers: httpx.Headers = field(default_factory=httpx.Headers)  # of the latest response

    def send(self, text: str, show: Callable[[str], None]) -> None:
        """What was shown stays in the history, even if the answer breaks off or is interrupted."""
        message, pieces = {"role": "user", "content": text}, []
        try:
            for piece in self._stream([*self.history, message]):
                pieces.append(piece)
                show(piece)
        finally:
            if pieces:
                self.history += [message, {"role": "assistant", "content": "".join(pieces)}]
        if not pieces:
            raise UpstreamError("the model's answer held no text")

    def _stream(self, messages: list[Json]) -> Iterator[str]:
        body = wire.encode({"model": self.model, "stream": True, "messages": messages})
        with _reaching(self.http), self.http.stream("POST", chat.PATH, content=body) as response:
            self.headers, finished = response.headers, False
            _check(response)
            for event in _events(response):
                if event.get("error"):
                    raise UpstreamError(complaint(event))
                finished |= chat.finishes(event)
                for choice in wire.mappings(event.get("choices"))[:1]:
                    piece = wire.text(wire.mapping(choice.get("delta") or choice.get("message")).get("content"))
                    if piece:
                        yield piece
            if not finished:
                raise UpstreamError("the answer broke off")


def only_model(http: httpx.Client) -> str:
    with _reaching(http):
        response = http.get("/models")
    if response.status_code != 404:
        _check(response)
    names = sorted(wire.text(entry.get("id")) for entry in wire.mappings(wire.decode(response.content).get("data")))
    if len(names) != 1:
        some = f", such as: {', '.join(names[:MODELS_NAMED])}" if names else ""
        raise InputError(f"choose a model with --model{some}")
    return names[0]


def complaint(body: Json) -> str:
    error = body.get("error") or body
    return wire.text(wire.mapping(error).get("message") or wire.mapping(error).get("detail") or error)


def _events(response: httpx.Response) -> Iterator[Json]:
    if "event-stream" not in response.headers.get("content-type", ""):
        yield wire.decode(response.read())
        return
    parser = sse.Parser()
    for chunk in response.iter_bytes():
        yield from (wire.decode(event.data) for event in parser.feed(chunk))


def _check(response: httpx.Response) -> None:
    if not response.is_success:
        cause = complaint(wire.decode(response.read())) or response.reason_phrase
        hint = " Set OPENAI_API_KEY to your key." if response.status_code == 401 else ""
        raise UpstreamError(f"HTTP {response.status_code}: {cause}{hint}")


@contextmanager
def _reaching(http: httpx.Client) -> Iterator[None]:
    try:
        yield
    except httpx.RequestError as error:
        raise UpstreamError(f"the connection to {http.base_url.netloc.decode()} failed: {error}") from error
