"""The `http` adapter on a real search engine."""

import time

import httpx
import pytest

from search_broker import SearchFailed
from tests.fakes import broker_of

DOCUMENTS = [{"id": 1, "title": "Solar inverter"}, {"id": 2, "title": "Wind turbine"}]
TEMPLATE = {"q": "{query}", "limit": "{limit}", "showRankingScore": True}
REPLY = {"score": "_rankingScore", "fields": "@"}


@pytest.fixture(scope="module")
def index_url(meilisearch_url, new_name):
    url = f"{meilisearch_url}/indexes/{new_name()}"
    task = httpx.post(f"{url}/documents", json=DOCUMENTS).json()["taskUid"]
    for _ in range(300):
        if httpx.get(f"{meilisearch_url}/tasks/{task}").json()["status"] == "succeeded":
            return url
        time.sleep(0.1)
    pytest.fail("Meilisearch did not index the documents")


@pytest.mark.parametrize("how", [{"body": TEMPLATE}, {"method": "GET", "params": TEMPLATE}])
async def test_search_by_post_and_get(index_url, how):
    backend = {"type": "http", "url": f"{index_url}/search", "reply": REPLY, **how}
    async with broker_of(meili=backend) as broker:
        (hit,) = (await broker.search("turbine & more")).hits
    assert (hit.id, hit.fields["title"]) == ("2", "Wind turbine")
    assert 0 < hit.sources["meili"].score <= 1


async def test_a_missing_index_is_an_error_in_the_engines_words(index_url):
    backend = {"type": "http", "url": f"{index_url}-typo/search", "body": TEMPLATE}
    async with broker_of(meili=backend) as broker:
        with pytest.raises(SearchFailed, match=r"404.*-typo` not found"):
            await broker.search("turbine")
