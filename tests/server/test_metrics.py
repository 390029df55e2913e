import os
import subprocess
import sys

from prometheus_client.parser import text_string_to_metric_families

from foldline.core.checkpoint import Checkpoint
from foldline.core.usage import Usage
from foldline.reports.counting.accounts import MOST_ACCOUNTS, Accounts
from foldline.server.metrics import Metrics
from tests.programs import need
from tests.reports.examples import fold, reading, settings, side_call, subject, turn

EVENTS = [
    turn(usage=Usage(100, 2, cache_read=60), added_seconds=0.002),
    fold(action="recovered", cause="overflow", budget=500, usage=Usage(300), degraded=("store", "summary")),
    turn(action="reused", status=429, conversation=reading(*"aba"), checkpoint=Checkpoint(start=3, folded_at=5)),
    turn(command="stats"),
    side_call(usage=Usage(7)),
]


def rendered(events):
    metrics, accounts = Metrics(), Accounts(settings())
    for event in events:
        metrics.count(event, accounts.of(event), accounts.sums(event))
    return metrics.render()[0].decode()


def samples(text, name):
    families = text_string_to_metric_families(text)
    return [sample for family in families for sample in family.samples if sample.name == f"foldline_{name}"]


def total(text, name, **labels):
    return sum(sample.value for sample in samples(text, name) if labels.items() <= sample.labels.items())


def test_events_are_counted():
    text = rendered(EVENTS)
    assert total(text, "requests_total", tenant="default", model="priced") == 4
    assert total(text, "requests_total", action="reused", status="4xx") == 1
    assert total(text, "requests_total", action="command") == 1
    assert [total(text, f"{kind}_tokens_total") for kind in ("received", "forwarded", "cached")] == [1100, 400, 60]
    assert total(text, "folds_total", strategy="smart", cause="overflow") == 1
    assert total(text, "side_calls_total", kind="summary", outcome="ok") == 1
    assert total(text, "degraded_requests_total", reason="store") == 1
    assert total(text, "paid_dollars_total") == 40 + 6 + 10 + 300 + 7
    assert total(text, "uncompacted_dollars_total") == 56 + 1000
    assert (total(text, "baseline_dollars_total"), total(text, "side_call_tokens_total")) == (56 + 250 + 500 + 625, 7)
    assert (total(text, "added_latency_seconds_count"), total(text, "added_latency_seconds_sum")) == (3, 0.002)
    for name in ("overflows_recovered", "requests_past_overflow", "rework_calls"):
        assert total(text, f"{name}_total") == 1


def test_callers_cannot_multiply_the_series():
    text = rendered(turn(subject(model=f"m{n}")) for n in range(500))
    assert len(samples(text, "requests_total")) == MOST_ACCOUNTS + 1
    assert total(text, "requests_total", model="other") == 500 - MOST_ACCOUNTS


def test_promtool_finds_nothing_to_object_to():
    text = rendered([*EVENTS, turn(subject(model='"}\n\\\ud800\x00' * 1000))])
    command = [need("promtool", "apt install prometheus"), "check", "metrics"]
    checked = subprocess.run(command, input=text, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr


def test_any_worker_answers_for_all(tmp_path, pytestconfig):
    command = [sys.executable, "-c", "from tests.server.test_metrics import *; print(rendered(EVENTS))"]
    environment = os.environ | {"PROMETHEUS_MULTIPROC_DIR": str(tmp_path)}
    _, text = (subprocess.check_output(command, env=environment, cwd=pytestconfig.rootpath, text=True) for _ in "ab")
    assert (total(text, "requests_total"), total(text, "added_latency_seconds_count")) == (8, 6)
