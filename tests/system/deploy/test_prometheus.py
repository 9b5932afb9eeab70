"""The shipped rules, dashboard and scrape configurations, in Prometheus."""

import json
import re
import shutil
from contextlib import suppress
from urllib.parse import urlencode
from urllib.request import urlopen

import yaml

from langid.v1 import langid_pb2 as pb
from testbed.phones import Bridge
from testbed.processes import (
    Process,
    command,
    eventually,
    free_port,
)
from testbed.speech import ROOT
from tests.support.deploy import DEPLOY, built_deployment, output
from tests.support.helpers import program
from tests.support.synthetic import get_speech_path, read_mulaw

RULES_TEXT = (DEPLOY / "prometheus/rules.yml").read_text()
RULES = [rule for group in yaml.safe_load(RULES_TEXT)["groups"] for rule in group["rules"]]


def test_each_alert_has_a_passing_case_and_a_runbook_entry():
    output(program("promtool"), "test", "rules", DEPLOY / "prometheus/rules.test.yml")
    for name in (rule["alert"] for rule in RULES if "alert" in rule):
        assert name in (DEPLOY / "prometheus/rules.test.yml").read_text()
        assert f"## {name}\n" in (ROOT / "docs/runbook.md").read_text()


def test_every_query_returns_data_from_a_loaded_server_and_bridge(server, webhook, stack, tmp_path):
    bridge = stack.enter_context(Bridge(server.address, webhook.url))
    # The baselines take hours, which a test cannot.
    rules = re.sub(r"(offset|interval:) \d+[mh]", r"\1 1s", RULES_TEXT)
    (tmp_path / "rules.yml").write_text(re.sub(r"\[5m\](?=.*cusum:step)", "[5s]", rules))
    config = (DEPLOY / "prometheus/prometheus.yml").read_text().replace("15s", "500ms")
    config = config.replace("127.0.0.1:9465", bridge.started["metrics"])
    (tmp_path / "p.yml").write_text(config.replace("langid:9464", server.started["metrics"]))
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    # An alert that is not firing returns nothing, so its comparisons are made to return 0 or 1.
    queries += [
        re.sub(r" (>=?|==) ", r" \1 bool ", rule["expr"]) if "alert" in rule else rule["record"]
        for rule in RULES
        if rule.get("record") != "langid:cusum:suspect"
    ]
    address = f"127.0.0.1:{free_port()}"

    def has_data(query):
        answer = json.load(urlopen(f"http://{address}/api/v1/query?{urlencode({'query': query})}"))
        return any(series["value"][1] != "NaN" for series in answer["data"]["result"])

    flags = [f"--config.file={tmp_path}/p.yml", f"--storage.tsdb.path={tmp_path}/data"]
    with Process(program("prometheus"), *flags, f"--web.listen-address={address}"):
        eventually(lambda: has_data("sum(up) == 2"))
        load = [
            "--server",
            server.address,
            "--seconds",
            2,
            get_speech_path("fr"),
            get_speech_path("ru"),
        ]
        assert command("langid-server", "load", *load).returncode == 0
        for spoken in ("fr", "fr", "fr", "es"):
            result = server.results(read_mulaw("fr"))[-1]
            server.stub.ConfirmLanguage(pb.ConfirmLanguageRequest(result=result, language=spoken))
        with suppress(AssertionError):
            eventually(lambda: all(map(has_data, queries)))
        assert [query for query in queries if not has_data(query)] == []
        [by_language] = panels[0]["targets"]
        for spoken, rate in (("es", 1), ("fr", 0)):
            only = f'on (language) langid_confirmations_total{{language="{spoken}"}}'
            assert has_data(f"({by_language['expr']}) == {rate} and {only}")
        groups = json.load(urlopen(f"http://{address}/api/v1/rules"))["data"]["groups"]
        assert {rule["health"] for group in groups for rule in group["rules"]} == {"ok"}


def pod_templates():
    return [built_deployment(name)["spec"]["template"] for name in ("langid", "langid-bridge")]


def test_the_pod_monitor_selects_the_pods_as_the_jobs_of_the_rules():
    monitor = yaml.safe_load((DEPLOY / "kubernetes/podmonitor.yaml").read_text())["spec"]
    [wanted], jobs = monitor["selector"]["matchExpressions"], set()
    for pod, port in zip(pod_templates(), (9464, 9465), strict=True):
        labels, ports = pod["metadata"]["labels"], pod["spec"]["containers"][0]["ports"]
        assert wanted["operator"] == "In" and labels[wanted["key"]] in wanted["values"]
        assert {"name": monitor["podMetricsEndpoints"][0]["port"], "containerPort": port} in ports
        jobs.add(labels[monitor["jobLabel"]])
    queries = str(RULES) + (DEPLOY / "grafana/dashboard.json").read_text()
    assert set(re.findall(r'job=\\?"([\w-]+)', queries)) == jobs


def test_prometheus_keeps_the_metrics_port_of_each_running_pod(server, tmp_path):
    """Debian's Prometheus has no Kubernetes discovery, so it is given what that would find."""
    replica, bridge = pod_templates()

    def targets(name, phase, template=replica, app=None):
        app = app or template["metadata"]["labels"]["app"]
        for port in template["spec"]["containers"][0]["ports"]:
            found = {"name": name, "phase": phase, "label_app": app, "ready": "false"}
            found["container_port_name"] = port["name"]
            labels = {f"__meta_kubernetes_pod_{key}": value for key, value in found.items()}
            is_metrics = port["containerPort"] in (9464, 9465)
            address = server.started["metrics"] if is_metrics else server.address
            yield {"targets": [address], "labels": labels}

    def scraped():
        found = json.load(urlopen(f"http://{address}/api/v1/targets"))["data"]["activeTargets"]
        states = [(t["labels"]["job"], t["labels"]["pod"], t["health"]) for t in found]
        return all(health != "unknown" for *_, health in states) and states

    config = (DEPLOY / "prometheus/kubernetes.yml").read_text().replace("15s", "500ms")
    [job] = (config := yaml.safe_load(config))["scrape_configs"]
    assert job.pop("kubernetes_sd_configs") == [{"role": "pod"}]
    pods = [("ours", "Running"), ("evicted", "Failed"), ("other", "Running", replica, "web")]
    pods += [("bridge", "Running", bridge)]
    job["static_configs"] = [target for pod in pods for target in targets(*pod)]
    (tmp_path / "p.yml").write_text(yaml.safe_dump(config))
    shutil.copy(DEPLOY / "prometheus/rules.yml", tmp_path)
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--config.file={tmp_path}/p.yml", f"--storage.tsdb.path={tmp_path}/data"]
    flags += [f"--web.listen-address={address}", "--scrape.discovery-reload-interval=100ms"]
    with Process(program("prometheus"), *flags):
        found = sorted(eventually(scraped))
        assert found == [("langid", "ours", "up"), ("langid-bridge", "bridge", "up")]
