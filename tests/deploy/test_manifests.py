"""What can be checked of the deployment with no container engine."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from foldline.config.settings import Settings
from tests.programs import need

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/helm/foldline"
DEFAULTS = Settings()


def run(*command, **options):
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, **options)


def helm(*arguments, **values):
    return run(need("helm", "kubernetes-helm, on conda-forge"), *arguments, CHART, "-f", "-", input=json.dumps(values))


def rendered(**values):
    result = helm("template", "team", **values)
    assert result.returncode == 0, result.stderr
    return {manifest["kind"]: manifest for manifest in yaml.safe_load_all(result.stdout)}


def pod_of(manifests):
    return manifests["Deployment"]["spec"]["template"]["spec"]


def compose(*flags):
    program = need("docker-compose", "docker-compose, on conda-forge")
    result = run(program, "--env-file", os.devnull, *flags, "config", "--format", "json", env={}, check=True)
    return json.loads(result.stdout)["services"]


def settings_from(environment):
    return Settings(**{name.removeprefix("FOLDLINE_").lower(): value for name, value in environment.items() if value})


def test_compose_gives_foldline_redis_and_valid_settings():
    services = compose()
    assert set(services) == {"foldline", "redis"}
    assert settings_from(services["foldline"]["environment"]).store == "redis://redis:6379"


def test_the_monitoring_profile_mounts_what_exists_and_publishes_on_loopback_only():
    services = compose("--profile", "monitoring")
    assert set(services) == {"foldline", "redis", "prometheus", "grafana"}
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert all(Path(mount["source"]).is_dir() for mount in service.get("volumes", []) if mount["type"] == "bind")


def test_the_image_copies_only_what_exists_and_is_not_ignored():
    let_through = {line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")}
    lines = [line.split() for line in (ROOT / "Dockerfile").read_text().splitlines() if line.startswith("COPY")]
    copied = {source for words in lines if not words[1].startswith("--from") for source in words[1:-1]}
    assert copied == let_through
    assert all((ROOT / source).exists() for source in copied)


def test_the_chart_lints():
    result = helm("lint", "--strict")
    assert result.returncode == 0, result.stdout


def test_the_chart_gives_foldline_valid_settings_and_time_for_its_streams():
    config = {"upstream": "http://vllm:8000/v1", "context": {"window": 1_000_000}}
    manifests = rendered(config=config, replicas=3, redis={"url": "redis://cache"}, shutdownGraceSeconds=900)
    assert yaml.safe_load(manifests["ConfigMap"]["data"]["foldline.yaml"]) == config
    pod = pod_of(manifests)
    settings = settings_from({entry["name"]: entry["value"] for entry in pod["containers"][0]["env"]})
    assert settings.store == "redis://cache"
    assert pod["terminationGracePeriodSeconds"] > settings.shutdown_grace == 900


def test_a_change_of_policy_or_keys_restarts_no_pod():
    def template(**config):
        return rendered(config={"upstream": "http://vllm:8000/v1"} | config)["Deployment"]["spec"]["template"]

    assert template() == template(context={"strategy": "off"}, tenants={"acme": {}}) != template(workers=2)


def test_the_chart_takes_existing_secrets():
    manifests = rendered(
        replicas=2, redis={"existingSecret": "cache"}, existingSecrets=["admin"], existingConfigSecret="settings"
    )
    assert set(manifests) == {"Deployment", "Service"}
    pod = pod_of(manifests)
    store = {"name": "FOLDLINE_STORE", "valueFrom": {"secretKeyRef": {"name": "cache", "key": "url"}}}
    assert store in pod["containers"][0]["env"]
    assert pod["containers"][0]["envFrom"] == [{"secretRef": {"name": "admin"}}]
    assert {"name": "config", "secret": {"secretName": "settings"}} in pod["volumes"]


def test_the_chart_takes_a_config_that_is_left_empty():
    assert "Deployment" in rendered(config=None, existingConfigSecret="settings")


def test_the_ingress_passes_whatever_foldline_takes():
    ingress = rendered(ingress={"enabled": True, "host": "llm.example.com", "tlsSecret": "tls"})["Ingress"]
    limits = {name.partition("/proxy-")[2]: value for name, value in ingress["metadata"]["annotations"].items()}
    assert limits["body-size"] == f"{DEFAULTS.limits.body_size >> 20}m"
    assert int(limits["read-timeout"]) > DEFAULTS.upstream_timeout
    assert limits["buffering"] == "off"


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"replicas": 2}, "needs Redis"),
        ({"ingress": {"enabled": True}}, "ingress.host"),
        ({"config": {"workers": 2}, "existingConfigSecret": "settings"}, "not both"),
    ],
)
def test_the_chart_refuses_values_that_would_not_work(values, reason):
    result = helm("template", "team", **values)
    assert result.returncode != 0
    assert reason in result.stderr


def test_prometheus_accepts_its_settings_and_each_alert_fires_when_it_should():
    promtool = need("promtool", "apt install prometheus")
    for check in ("check config deploy/prometheus/prometheus.yml", "test rules tests/deploy/alerts.yml"):
        result = run(promtool, *check.split())
        assert result.returncode == 0, result.stdout + result.stderr
