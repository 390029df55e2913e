"""A real Prometheus on a running Foldline. A query with a misspelt metric or label would return nothing."""

import json
import math
import re
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml
from aiohttp import web

from tests.histories import tool_loop, user
from tests.programs import free_port, need, running, until
from tests.standin import always

DEPLOY = Path(__file__).parents[2] / "deploy"
VARIABLES = {"$tenant": ".*", "$model": ".*", "$__range": "1h", "$__rate_interval": "1h"}


@pytest.fixture
def foldline(start):
    return start(
        {"summary_model": "model", "strategy": "summarize"}, models={"model": {"price": {"input": 1, "output": 4}}}
    )


@pytest.fixture
def values_of(foldline, tmp_path):
    target = {"job_name": "foldline", "static_configs": [{"targets": [foldline.origin.removeprefix("http://")]}]}
    settings = tmp_path / "prometheus.yml"
    settings.write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [target]}))
    port = free_port()
    command = [need("prometheus", "apt install prometheus"), f"--config.file={settings}"]
    command += [f"--web.listen-address=127.0.0.1:{port}", f"--storage.tsdb.path={tmp_path}/data"]

    def values_of(query):
        for name, value in VARIABLES.items():
            query = query.replace(name, value)
        answer = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": query}, timeout=60)
        assert answer.status_code in (200, 503), answer.text  # 503 while it starts
        return [float(row["value"][1]) for row in answer.json()["data"]["result"]] if answer.is_success else []

    with running(command, port, stderr=subprocess.DEVNULL):
        yield values_of


def test_every_query_of_the_dashboard_and_every_series_of_the_alerts_has_data(standin, foldline, values_of):
    listing = {"data": [{"id": "model", "max_model_len": standin.window}, {"id": "unknown"}]}
    standin.on_other = always(web.json_response, listing)

    def traffic(steps):
        foldline.play([user(), *tool_loop(steps)])
        foldline.chat([user()], model="unknown")

    traffic(14)
    until(lambda: values_of("foldline_degraded_requests_total"))
    traffic(28)
    until(lambda: any(values_of("increase(foldline_degraded_requests_total[1h])")))

    dashboard = json.loads((DEPLOY / "grafana/dashboards/foldline.json").read_text())
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            assert any(map(math.isfinite, values_of(target["expr"]))), target["expr"]
    for variable in dashboard["templating"]["list"][1:]:
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        assert values_of(f'{metric}{{{label}!=""}}')

    [alerts] = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
    for rule in alerts["rules"]:
        for metric, label in re.findall(r"\b(up|foldline_\w+)(?:\{(\w+))?", rule["expr"]):
            assert values_of(f'{metric}{{{label or "job"}!=""}}'), rule["alert"]
