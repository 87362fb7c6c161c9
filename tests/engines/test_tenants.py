"""An index for each tenant on OpenSearch, Elasticsearch and Qdrant."""

import json
import re

import pytest
from typer.testing import CliRunner

from search_broker import InvalidQuery
from search_broker.cli import app
from tests.elasticsearch.fronts import Elasticsearch
from tests.fakes import broker_of, ids
from tests.support.sidecar import sidecar
from tests.support.tenants import TenantsOfAnEngine, TenantsThatWrite

A, B = {"tenant": "a"}, {"tenant": "b"}


@pytest.fixture
def keyword(index):
    return index | {"index": index["index"] + "-{scope.tenant}"}


@pytest.fixture
def semantic(collection):
    return collection | {
        "collection": collection["collection"] + "-{scope.tenant}",
        "embedder": "e",
    }


class TestOpenSearch(TenantsOfAnEngine):
    @pytest.fixture
    def plain(self, index):
        return index


class TestElasticsearch(TenantsOfAnEngine):
    @pytest.fixture
    async def plain(self, index):
        async with Elasticsearch(index["url"]) as front:
            yield {"type": "elasticsearch", "url": front.url}


class TestQdrant(TenantsOfAnEngine):
    key, counts = "collection", False

    @pytest.fixture
    def plain(self, collection):
        return collection | {"embedder": "e"}


class TestWriting(TenantsThatWrite):
    pass


async def test_without_the_filter_a_document_needs_no_tenant_to_be_read_replaced_or_deleted(
    keyword, index
):
    chunks = [{"id": f"f#{n}", "parent": "f", "text": text} for n, text in enumerate(["x", "pump"])]
    async with broker_of(old=index | {"index": index["index"] + "-a"}) as broker:
        await broker.upsert([{"id": "1", "text": "old fan"}, {"id": "2", "text": "fan"}, *chunks])
    settings = {"scope": {"required": ["tenant"]}}
    async with broker_of(settings, docs=keyword | {"scope_filter": False}) as broker:
        assert [each.fields["text"] for each in await broker.get(["1"], scope=A)] == ["old fan"]
        [hit] = (await broker.search("pump", scope=A, neighbours=1)).hits
        assert [each.id for each in hit.neighbours] == ["f#0"]
        await broker.upsert([{"id": "1", "text": "new fan"}], scope=A)
        with pytest.raises(InvalidQuery, match="outside the scope"):
            await broker.delete(["2"], scope=A, within={"tenant": ["b"]})
        assert (await broker.delete(["2"], scope=A)).count == 1
        hits = (await broker.search("fan", scope=A)).hits
        assert [hit.fields["text"] for hit in hits] == ["new fan"]


async def test_sync_moves_one_tenant_out_of_a_shared_index_and_none_into_it(keyword, index):
    async with broker_of(shared=index, own=keyword) as broker:
        for scope in (A, B):
            document = {"id": "1", "text": f"pump {scope['tenant']}"}
            await broker.upsert([document], scope=scope, backends=["shared"])
        assert (await broker.sync("shared", scope=A, prune=True)).changes["own"].copied == 1
        with pytest.raises(InvalidQuery, match="scope must include 'tenant'"):
            await broker.sync("shared")
        with pytest.raises(InvalidQuery, match="'shared' has no index for each 'tenant'"):
            await broker.sync("own", scope=A, prune=True)
    async with broker_of(whole=index | {"index": index["index"] + "-a"}) as broker:
        assert [hit.fields["text"] for hit in (await broker.search("pump")).hits] == ["pump a"]


def test_the_command_line(tmp_path, keyword):
    file, page = tmp_path / "broker.yaml", tmp_path / "page.md"
    copy = keyword | {"index": keyword["index"] + ".copy"}
    file.write_text(json.dumps({"backends": {"docs": keyword, "copy": copy}}))
    page.write_text("# Pumps\n\nPrime the pump first.")

    def run(command, *options, code=0):
        result = CliRunner().invoke(app, [command, "-c", str(file), *options])
        assert result.exit_code == code, result.output
        return f"{result.output}{result.exception}"

    scope = ("--scope", json.dumps(A))
    assert "--scope must include 'tenant'" in run("index", str(page), code=1)
    assert "must match" in run("index", str(page), "--scope", '{"tenant": "*"}', code=1)
    run("index", str(page), *scope, "--backend", "docs")
    assert re.search("not tested.*\n.*--scope", run("check", code=1))
    assert """--backend copy --scope '{"tenant": "a"}'""" in run("check", *scope, code=1)
    assert "copy: copied 1" in run("sync", "--from", "docs", *scope)
    assert "No problems" in run("check", *scope)
    assert "page.md#0" in run("search", "pump", *scope)


async def test_the_sidecar_takes_the_tenant_from_a_header(tmp_path, keyword):
    server = {"api_keys": ["reader"], "write_keys": ["scribe"], "scope_headers": {"tenant": "X-T"}}
    async with sidecar(tmp_path, {"backends": {"docs": keyword}, "server": server}) as running:
        headers = {"authorization": "Bearer scribe", "x-t": "42"}
        body = {"documents": [{"id": "1", "text": "pump"}]}
        assert (await running.http.post("/v1/upsert", json=body, headers=headers)).is_success
        assert len((await running.search("pump", headers)).json()["hits"]) == 1
        assert (await running.search("pump", headers | {"x-t": "*"})).status_code == 400
    async with broker_of(docs=keyword) as broker:
        assert ids(await broker.search("pump", scope={"tenant": "42"})) == ["1"]
