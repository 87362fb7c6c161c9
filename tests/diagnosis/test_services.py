import json

import pytest
from typer.testing import CliRunner

from search_broker.cli import app
from search_broker.diagnosis.run import check
from search_broker.settings.load import load_dict
from tests.fakes import Fake
from tests.support.qdrant_front import private_qdrant
from tests.support.stub import Stub, hang, refused_url, reply

HITS = {"hits": [{"id": "a", "fields": {"text": "red shoes", "tenant": "acme"}}]}
SECRET = "s3cret-value"


async def faults(backend, timeout=None, **top):
    findings = await check(load_dict({"backends": {"x": backend}, **top}), timeout=timeout)
    assert SECRET not in repr(findings)
    return {finding.key: finding for finding in findings if finding.level != "ok"}


@pytest.mark.parametrize(
    "backend",
    [{"type": "http"}, {"type": "opensearch", "index": "i"}, {"type": "qdrant", "collection": "c"}],
)
async def test_each_broken_replica_is_named(backend):
    async with Stub(lambda _: hang) as hung, Stub(lambda _: reply(SECRET, 500)) as echoing:
        urls = [hung.url, refused_url(), echoing.url]
        found = await faults(backend | {"url": urls, "headers": {"x-key": SECRET}}, timeout=1)
    assert list(found) == [f"backends.x.url[{replica}]" for replica in range(3)]
    assert "no reply within 1s" in found["backends.x.url[0]"].message


async def test_a_wrong_key_is_noticed():
    with private_qdrant(api_key="right") as server:
        backend = {"type": "qdrant", "url": server.url, "collection": "c"}
        assert list(await faults(backend | {"api_key": SECRET})) == ["backends.x.api_key"]
        assert list(await faults(backend | {"api_key": "right"})) == ["backends.x.collection"]


async def test_a_dead_embedder_is_one_problem():
    embedders = {"e": {"type": "tei", "url": refused_url()}}
    found = await faults({"adapter": Fake(needs_vector=True), "embedder": "e"}, embedders=embedders)
    assert [key for key, f in found.items() if f.level == "problem"] == ["embedders.e.url"]


async def test_an_http_backend_under_a_required_scope():
    scope = {"required": ["tenant"]}
    async with Stub(lambda _: reply(HITS)) as service:
        backend = {"type": "http", "url": service.url}
        assert not await faults(backend)
        assert list(await faults(backend, scope=scope)) == ["backends.x.filters"]
        assert not await faults(backend | {"filters": True}, scope=scope)
        assert service.requests[-1].json["filter"] == {"tenant": {"$in": ["acme"]}}


async def test_a_service_that_ignores_the_scope_is_caught():
    hits = [{"id": tenant, "fields": {"tenant": tenant}} for tenant in ("acme", "globex")]
    async with Stub(lambda _: reply({"hits": hits})) as service:
        backend = {"type": "http", "url": service.url, "filters": True}
        found = await faults(backend, scope={"required": ["tenant"]})
    assert "other values" in found["scope.required"].message


def test_the_command_exits_by_what_it_finds(tmp_path):
    config = tmp_path / "broker.yaml"
    config.write_text("backends: {k: {type: local-keyword, path: index}}")
    (tmp_path / "a.md").write_text("Red shoes are for running.")

    def run(*arguments):
        return CliRunner().invoke(app, [*arguments, "-c", str(config)])

    before = run("check", "--json")
    assert before.exit_code == 1
    assert json.loads(before.stdout)["findings"][0]["key"] == "backends.k.path"
    assert run("index", str(tmp_path / "a.md")).exit_code == 0
    after = run("check")
    assert (after.exit_code, after.stdout.splitlines()[-1]) == (0, "No problems found.")
