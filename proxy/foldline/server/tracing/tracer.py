"""A span around each proxied request, in the caller's trace, and its children for the events that it causes.

A background job inherits the context of the request that started it, so a side call has that request as its parent.
No provider is set globally, so no library adds spans of its own, which might quote a message.
"""

import asyncio
import os
from functools import partial
from importlib.metadata import version

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, get_current_span, use_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldline.reports.events import Event, Turn
from foldline.server.headers import of_request
from foldline.server.paths import Place, place_of
from foldline.server.tracing import spans

_W3C = TraceContextTextMapPropagator()
_TRACE_HEADERS = (b"traceparent", b"tracestate")


class Tracing:
    def __init__(self) -> None:
        """The SDK reads the endpoint, its headers and the sampler from the environment."""
        named = os.getenv("OTEL_SERVICE_NAME") or "service.name=" in os.getenv("OTEL_RESOURCE_ATTRIBUTES", "")
        self._provider = TracerProvider(resource=Resource.create({} if named else {"service.name": "foldline"}))
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("foldline", version("foldline"))

    def around(self, app: ASGIApp) -> ASGIApp:
        async def traced(scope: Scope, receive: Receive, send: Send) -> None:
            place = place_of(scope["raw_path"]) if scope["type"] == "http" else None
            if scope["type"] == "lifespan":
                await app(scope, receive, partial(self._flush_at_shutdown, send))
            elif place:
                span = self._start(scope, place)
                with use_span(span, end_on_exit=True, record_exception=False, set_status_on_exception=False):
                    await app(_continuing(scope), receive, partial(_note_status, span, send))
            else:
                await app(scope, receive, send)

        return traced

    def observe(self, event: Event) -> None:
        if isinstance(event, Turn):
            get_current_span().set_attributes(spans.of_request(event))
        for child in spans.of_event(event):
            kind = SpanKind.CLIENT if child.calls_out else SpanKind.INTERNAL
            span = self._tracer.start_span(child.name, None, kind, child.attributes, start_time=int(child.start * 1e9))
            if child.error:
                _fail(span, child.error)
            span.end(int(child.end * 1e9))

    def _start(self, scope: Scope, place: Place) -> Span:
        """Any other path may hold an id or a name, so only an API's own is given."""
        method, route = scope["method"], {"http.route": place.dialect.PATH} if place.compacted else {}
        attributes = {"http.request.method": method, "url.scheme": scope["scheme"], **route}
        caller = _W3C.extract(of_request(scope["headers"]))
        return self._tracer.start_span(" ".join((method, *route.values())), caller, SpanKind.SERVER, attributes)

    async def _flush_at_shutdown(self, send: Send, message: Message) -> None:
        """The server ends by its signal, so no exit handler would run."""
        if message["type"].startswith("lifespan.shutdown"):
            await asyncio.to_thread(self._provider.shutdown)
        await send(message)


def _continuing(scope: Scope) -> Scope:
    """The request with the current span as its parent, which is what the upstream and the log then get."""
    ours: dict[str, str] = {}
    _W3C.inject(ours)
    others = [header for header in scope["headers"] if header[0] not in _TRACE_HEADERS]
    return {**scope, "headers": [*others, *((name.encode(), value.encode()) for name, value in ours.items())]}


async def _note_status(span: Span, send: Send, message: Message) -> None:
    if message["type"] == "http.response.start":
        span.set_attribute("http.response.status_code", message["status"])
        if message["status"] >= 500:
            _fail(span, str(message["status"]))
    await send(message)


def _fail(span: Span, error: str) -> None:
    span.set_attribute("error.type", error)
    span.set_status(StatusCode.ERROR)
