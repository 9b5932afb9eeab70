"""The Compose and Kubernetes files, built by their own tools."""

import re
import ssl
import tomllib

import yaml

from testbed.phones import SECRETS
from testbed.processes import (
    ANY_PORT,
    BIN,
    Service,
    command,
    free_port,
)
from testbed.sip import Sender
from testbed.speech import ROOT
from tests.support.certificates import self_signed
from tests.support.deploy import DEPLOY, built_deployment, output
from tests.support.helpers import program

WEBHOOK = SECRETS | {"LANGID_WEBHOOK": "http://127.0.0.1:1/"}


def test_compose_and_kubernetes_build_and_use_only_real_settings(monkeypatch):
    monkeypatch.setenv("GRAFANA_PASSWORD", "test")
    built = output(
        program("docker-compose"), "-f", DEPLOY / "compose.yaml", "--profile=*", "config"
    )
    built += output(program("kustomize"), "build", DEPLOY / "kubernetes")
    flags = "".join(command("langid-server", own, "--help").stdout for own in ("run", "bridge"))
    text = built + (DEPLOY / "Dockerfile").read_text()
    names = re.findall(r"LANGID_(?!WEBHOOK_SECRET)(\w+)", text)
    assert len(names) > 5 and "PodDisruptionBudget" in built
    assert [name for name in names if f"--{name.lower().replace('_', '-')}" not in flags] == []


def composed(monkeypatch, **given):
    for name, value in {"GRAFANA_PASSWORD": "test", **given}.items():
        monkeypatch.setenv(name, value)
    built = output(
        program("docker-compose"), "-f", DEPLOY / "compose.yaml", "--profile=*", "config"
    )
    return yaml.safe_load(built)["services"]


def test_the_bridge_of_compose_answers_a_session(monkeypatch):
    given = {"LANGID_SIPREC": ANY_PORT, "LANGID_CONFIRM": ANY_PORT, **WEBHOOK}
    service = composed(monkeypatch, **given)["bridge"]
    env = service["environment"] | {"LANGID_METRICS": ANY_PORT}
    with (
        Service(BIN / "langid-server", *service["command"], env=env) as bridge,
        Sender(bridge.started["siprec"]) as sender,
    ):
        assert sender.invite().status == 200
        assert "confirm" in bridge.started


def test_in_compose_each_scrape_and_grafana_find_their_port_on_the_hosts_loopback(monkeypatch):
    services = composed(monkeypatch)
    assert {services[own]["network_mode"] for own in ("bridge", "prometheus", "grafana")} == {
        "host"
    }
    jobs = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    targets = {job["job_name"]: job["static_configs"][0]["targets"][0] for job in jobs}
    assert targets["langid-bridge"] == services["bridge"]["environment"]["LANGID_METRICS"]
    host, port = targets["langid"].split(":")
    [published] = [own for own in services["langid"]["ports"] if own["published"] == port]
    assert services["prometheus"]["extra_hosts"] == [f"{host}={published['host_ip']}"]
    assert f"LANGID_METRICS=0.0.0.0:{published['target']}" in (DEPLOY / "Dockerfile").read_text()
    [source] = yaml.safe_load((DEPLOY / "grafana/datasource.yml").read_text())["datasources"]
    listen = source["url"].replace("http://", "--web.listen-address=")
    assert listen in services["prometheus"]["command"] and "=127.0.0.1:" in listen
    assert services["grafana"]["environment"]["GF_SERVER_HTTP_ADDR"] == "127.0.0.1"


def test_the_bridge_of_kubernetes_answers_a_session_over_mutual_tls(tmp_path):
    [container] = built_deployment("langid-bridge")["spec"]["template"]["spec"]["containers"]
    cert, key = self_signed(tmp_path, "all")
    env = {
        own["name"]: own.get("value") or WEBHOOK.get(own["name"], "") for own in container["env"]
    }
    mounts = tuple(own["mountPath"] for own in container["volumeMounts"])
    for name, value in env.items():
        if value.startswith(mounts):
            env[name] = str(key if value.endswith(".key") else cert)
        elif value.startswith(("$(POD_IP):", "langid:")):
            env[name] = ANY_PORT if "POD_IP" in value else f"127.0.0.1:{free_port()}"
    context = ssl.create_default_context(cafile=cert)
    context.load_cert_chain(cert, key)
    with (
        Service(BIN / "langid-server", *container["args"], env=env) as bridge,
        Sender(bridge.started["siprec_tls"], "TLS", tls=context) as sender,
    ):
        assert sender.invite().status == 200


def test_a_pod_runs_this_version_with_a_worker_for_each_core_that_it_requests():
    [container] = built_deployment()["spec"]["template"]["spec"]["containers"]
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert container["image"] == f"langid:{version}"
    [workers] = [entry for entry in container["env"] if entry["name"] == "LANGID_WORKERS"]
    assert workers["valueFrom"]["resourceFieldRef"]["resource"] == "requests.cpu"
    assert container["resources"]["requests"]["cpu"].isdecimal()
