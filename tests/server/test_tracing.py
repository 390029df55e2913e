"""The real SDK, in a real `foldline serve`, exporting to a collector on loopback."""

import json
import subprocess
import sys

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from foldline.server import tracing
from tests import programs
from tests.histories import chat, system, user
from tests.standin import always, error, standing_in

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
CALLER = {"traceparent": f"00-{TRACE}-{PARENT}-01", "x-conversation-id": "Bestellung Müller".encode()}
LONG = [system(), *chat(30), user("The password is swordfish.")]


@pytest.fixture
def collector(monkeypatch):
    with standing_in(on_other=always(web.Response)) as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.removesuffix("/v1"))
        yield collector


def exported(client, collector):
    """All the spans, in the order in which they began. Foldline is stopped, which sends those that it still holds."""
    client.process.terminate()
    client.process.wait(30)
    batches = [ExportTraceServiceRequest.FromString(seen.raw) for seen in collector.others]
    spans = [span for batch in batches for r in batch.resource_spans for scope in r.scope_spans for span in scope.spans]
    return sorted(spans, key=lambda span: span.start_time_unix_nano)


def attributes(span):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes}


def logged(client, message):
    def lines():
        return [line for line in map(json.loads, client.log.read_text().splitlines()) if line["message"] == message]

    return programs.until(lines)[0]


def test_a_request_its_fold_and_its_calls_continue_the_callers_trace(collector, launch, standin):
    client = launch("--context-strategy", "summarize")
    client.get("/metrics")
    client.chat(LONG, CALLER).raise_for_status()
    request, fold, *summaries, call = spans = exported(client, collector)

    assert (request.name, request.kind) == ("POST /chat/completions", Span.SPAN_KIND_SERVER)
    assert (fold.name, call.name, call.kind) == ("fold", "chat model", Span.SPAN_KIND_CLIENT)
    assert [attributes(span)["foldline.side_call"] for span in summaries] == ["summary"] * len(standin.side_calls) != []
    assert {span.trace_id.hex() for span in spans} == {TRACE}
    assert request.parent_span_id.hex() == PARENT
    assert {span.parent_span_id for span in spans[1:]} == {request.span_id}
    assert summaries[-1].end_time_unix_nano <= fold.end_time_unix_nano <= call.end_time_unix_nano
    assert standin.turns[0].headers["traceparent"] == f"00-{TRACE}-{request.span_id.hex()}-01"

    assert attributes(fold)["foldline.tokens.before"] > attributes(fold)["foldline.tokens.after"]
    assert attributes(call)["gen_ai.usage.input_tokens"] == logged(client, "request")["input_tokens"]
    expected = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "model",
        "gen_ai.conversation.id": "Bestellung Müller",
        "gen_ai.conversation.compacted": True,
        "gen_ai.usage.output_tokens": 2,
        "server.address": "127.0.0.1",
    }
    assert attributes(call).items() >= expected.items()
    assert logged(client, "side call")["trace_id"] == TRACE
    sent = b"".join(seen.raw for seen in collector.others)
    assert not any(secret in sent for secret in (b"swordfish", b"holds nothing", b"Decision number", b"sk-caller"))


def test_each_worker_traces_streams_and_the_summaries_that_outlive_a_request(collector, launch, standin):
    client = launch("--workers", "2", "--context-summary-model", "small")
    client.play(LONG, CALLER, stream=True)
    logged(client, "side call")
    spans = exported(client, collector)
    assert {span.trace_id.hex() for span in spans} == {TRACE}
    assert sum("gen_ai.request.stream" in attributes(span) for span in spans) == len(standin.turns)
    assert any("foldline.side_call" in attributes(span) for span in spans)


def test_a_request_without_a_trace_starts_one_and_a_failure_marks_it(collector, launch, standin):
    standin.on_turn = always(error, "The password is swordfish.", 503)
    client = launch()
    client.chat([user()], {"traceparent": "nonsense"})
    request, call = exported(client, collector)
    assert (request.parent_span_id, logged(client, "request")["trace_id"]) == (b"", request.trace_id.hex())
    for span in (request, call):
        assert (span.status.code, attributes(span)["error.type"]) == (Status.STATUS_CODE_ERROR, "503")
        assert "gen_ai.conversation.id" not in attributes(span)
    assert b"swordfish" not in collector.others[0].raw


def test_only_a_sampled_request_that_was_forwarded_has_a_call(collector, launch):
    client = launch()
    client.chat([user()], {"traceparent": f"00-{TRACE}-{PARENT}-00"})
    client.chat([user("/context stats")])
    client.post("/v1/chat/completions", content=b"{")
    client.get("/v1/files/private-name")
    spans = [(span.name, attributes(span)["http.response.status_code"]) for span in exported(client, collector)]
    assert spans == [("POST /chat/completions", 200), ("POST /chat/completions", 400), ("GET", 404)]


def test_requests_are_served_while_the_collector_fails(collector, launch, monkeypatch):
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "1")
    collector.on_other = always(error, "Busy.", 503)
    client = launch()
    client.chat([user()])
    programs.until(lambda: collector.others)
    assert client.chat([user()]).status_code == 200


def test_with_tracing_off_the_callers_trace_is_logged_and_passed_on(launch, standin):
    client = launch()
    client.chat([user()], CALLER)
    assert logged(client, "request").items() >= {"trace_id": TRACE, "label": "Bestellung Müller"}.items()
    assert standin.turns[0].headers["traceparent"] == CALLER["traceparent"]


def test_with_tracing_off_the_sdk_is_not_loaded():
    program = "import sys, foldline.server.running, foldline.server.app; sys.exit('opentelemetry.sdk' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("name", "value", "warning"),
    [
        ("OTEL_SDK_DISABLED", "TRUE", ""),
        ("OTEL_TRACES_EXPORTER", "none", ""),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "to http/protobuf"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "-1", "variable is wrong"),
    ],
)
def test_variables_that_rule_tracing_out_leave_it_off(collector, monkeypatch, caplog, name, value, warning):
    monkeypatch.setenv(name, value)
    assert tracing.from_environment() is None
    assert warning in caplog.text if warning else not caplog.text


def test_without_the_extra_the_log_says_what_to_install(collector, monkeypatch, caplog):
    monkeypatch.delitem(sys.modules, "foldline.server.tracing.tracer", raising=False)
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    assert tracing.from_environment() is None
    assert "`otel` extra" in caplog.text
