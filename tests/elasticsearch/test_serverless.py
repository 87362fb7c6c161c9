"""Amazon OpenSearch Serverless, against the stand-in in `fronts`."""

import pytest

from search_broker import SearchFailed
from search_broker.plugin.remote_store import PAGE
from tests.elasticsearch.fronts import Serverless
from tests.engines.test_opensearch import load
from tests.fakes import broker_of, ids


@pytest.fixture
async def connected(opensearch_url):
    async with Serverless(opensearch_url) as server:
        backend = {"type": "opensearch", "url": server.url}
        yield lambda index, **more: broker_of(a=backend | {"index": index, **more})


@pytest.mark.parametrize("suffix", ["", "*"])
async def test_no_shards_does_not_mean_no_index(connected, index, suffix):
    async with connected(index + suffix) as broker:
        assert ids(await broker.search("97", scope={"tenant": "rare"})) == ["97"]
        assert ids(await broker.search("absent")) == []
    async with connected(f"{index}-absent{suffix}") as broker:
        with pytest.raises(SearchFailed, match="no index matches"):
            await broker.search("pump")


async def test_a_write_is_searchable_when_it_returns(connected, unique_name):
    async with connected(unique_name) as broker:
        await broker.upsert([{"id": str(n), "text": "pump", "n": n} for n in range(PAGE + 9)])
        await broker.upsert([{"id": "0", "text": "valve", "n": 0}])
        assert ids(await broker.search("valve")) == ["0"]
        await broker.delete(filter={"n": {"$gte": 2}})
        assert ids(await broker.search("pump")) == ["1"]


async def test_deleting_what_is_not_there(connected, opensearch, unique_name):
    load(opensearch, unique_name, {"a": {"text": "pump"}})
    async with connected(unique_name, writable=True) as broker:
        await broker.delete(["a", "b"])
        assert ids(await broker.search("pump")) == []
