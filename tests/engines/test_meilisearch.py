"""The `http` adapter on a real search engine."""

import pytest

from search_broker import SearchFailed
from tests.fakes import broker_of, ids
from tests.support.meilisearch import fill

DOCUMENTS = [{"id": 1, "title": "Solar inverter"}, {"id": 2, "title": "Wind turbine"}]
TEMPLATE = {"q": "{query}", "limit": "{limit}", "showRankingScore": True}
REPLY = {"score": "_rankingScore", "fields": "@"}


@pytest.fixture(scope="module")
def index_url(meilisearch_url, new_name):
    fill(meilisearch_url, name := new_name(), DOCUMENTS)
    return f"{meilisearch_url}/indexes/{name}"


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


@pytest.mark.parametrize(
    ("text", "found"), [("solar -inverter", ["1"]), ('"turbine wind"', ["2"]), ("*", [])]
)
async def test_settings_from_before_the_meilisearch_type_still_work(index_url, text, found):
    backend = {
        "type": "http",
        "url": f"{index_url}/search",
        "headers": {"authorization": "Bearer unused"},
        "body": TEMPLATE | {"q": "{words}"},
        "max_limit": 1000,
        "reply": REPLY,
    }
    async with broker_of(meili=backend) as broker:
        assert ids(await broker.search(text)) == found
