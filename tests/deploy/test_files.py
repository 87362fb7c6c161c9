"""Everything in deploy/, read by the tool that it is for."""

import json
import os
import re
import shutil
import subprocess
import sys

import anyio
import pytest
import yaml

from search_broker import Broker
from search_broker.server.access import Access
from tests.support import conda
from tests.support.process import CHECKOUT
from tests.support.sidecar import sidecar
from tests.support.stub import Stub

DEPLOY = CHECKOUT / "deploy"
PASSWORDS = {"ACME_PASSWORD": "a", "GLOBEX_PASSWORD": "g"}


def run(*command, **env):
    return subprocess.run(command, cwd=DEPLOY, env=env, capture_output=True, text=True)


def output(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def compose(**env):
    arguments = ("-f", "compose/compose.yaml", "config", "--format=json")
    return run(conda.program("docker-compose"), *arguments, **env)


@pytest.mark.parametrize("file", sorted(DEPLOY.rglob("broker.yaml")), ids=lambda f: f.parent.name)
def test_each_configuration_may_listen_on_every_address(file, monkeypatch):
    monkeypatch.setenv("BROKER_API_KEY", "key")
    settings = Broker.from_yaml(file).settings
    Access(settings, "0.0.0.0")
    assert list(settings.backends) == ["keyword", "semantic"]


def test_compose_publishes_only_the_gateway_and_only_on_loopback():
    services = json.loads(output(compose(**PASSWORDS)))["services"]
    published = [
        (name, port["host_ip"])
        for name, service in services.items()
        for port in service.get("ports", ())
    ]
    assert published == [("gateway", "127.0.0.1")]
    upstreams = re.findall(r"server (\S+):8080", (DEPLOY / "nginx/gateway.conf").read_text())
    assert upstreams == list(services["gateway"]["depends_on"])


def test_compose_has_no_default_password():
    result = compose(**PASSWORDS | {"ACME_PASSWORD": ""})
    assert result.returncode and "ACME_PASSWORD" in result.stderr


async def test_the_sample_data_loads_and_each_tenant_sees_its_own(
    tmp_path, opensearch_url, qdrant_url, unique_name
):
    file = DEPLOY / "compose/broker.yaml"
    async with Stub(lambda request: [[1, len(text)] for text in request.json["inputs"]]) as tei:
        env = {
            "OPENSEARCH_URL": opensearch_url,
            "QDRANT_URL": qdrant_url,
            "EMBED_URL": tei.url,
            "INDEX_NAME": unique_name,
        }
        index = ["search_broker", "index", "-c", file, file.with_name("articles.jsonl")]
        await anyio.run_process([sys.executable, "-m", *index], env=os.environ | env, stderr=None)
        async with sidecar(tmp_path, file.read_text(), env=env) as server:
            for tenant in ("acme", "globex"):
                hits = (await server.search("refund", {"x-tenant-id": tenant})).json()["hits"]
                assert [hit["fields"]["tenant"] for hit in hits] == [tenant] * 5
                assert list(hits[0]["sources"]) == ["keyword", "semantic"]


async def test_the_kubelets_probes_pass_without_a_key(tmp_path):
    built = output(run(conda.program("kustomize"), "build", "kubernetes"))
    objects = {each["kind"]: each for each in yaml.safe_load_all(built)}
    [container] = objects["Deployment"]["spec"]["template"]["spec"]["initContainers"]
    settings = objects["ConfigMap"]["data"]["broker.yaml"]
    env = {variable["name"]: "key" for variable in container["env"]}
    pod = {"host": "10.1.2.3:8080"}
    async with sidecar(tmp_path, settings, "--host=127.0.0.1", env=env) as server:
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            path = container[probe]["httpGet"]["path"]
            assert (await server.http.get(path, headers=pod)).is_success
        assert (await server.search(" ", pod)).status_code == 401


def test_the_alerts_fire_when_they_should():
    promtool = shutil.which("promtool") or conda.skip_outside_ci("promtool is not on PATH")
    checked = output(run(promtool, "check", "rules", "prometheus/alerts.yaml"))
    cases = CHECKOUT / "tests/deploy/alerts_test.yaml"
    assert f"{len(yaml.safe_load(cases.read_text())['tests'])} rules found" in checked
    output(run(promtool, "test", "rules", cases))


async def test_the_alerts_use_metrics_that_exist(tmp_path):
    async with Stub({"hits": []}) as stub:
        settings = {"backends": {"a": {"type": "http", "url": stub.url}}}
        async with sidecar(tmp_path, settings) as server:
            await server.search()
            metrics = (await server.http.get("/metrics")).text
    names = re.compile(r"search_broker_\w+").findall
    assert set(names((DEPLOY / "prometheus/alerts.yaml").read_text())) <= set(names(metrics))
