import pytest
from opensearchpy import helpers

from search_broker import SearchFailed
from tests.fakes import broker_of, ids
from tests.support.stub import Stub

DOCUMENTS = {
    "net": {"title": "TCP/IP guide", "text": "the basics of networks", "n": 1, "cat": "Tech"},
    "run": {"title": "Running", "text": "a second guide", "v": [0.1, -0.1] * 16, "cat": "Sport"},
}


def load(opensearch, name, documents):
    helpers.bulk(opensearch, [{"_id": id, **doc} for id, doc in documents.items()], index=name)
    opensearch.indices.refresh(index=name)
    return name


@pytest.fixture(scope="module")
def index(opensearch, new_name):
    return load(opensearch, new_name(), DOCUMENTS)


@pytest.fixture
def search(opensearch_url, index):
    async def search(text, fields=None, **settings):
        backend = {"type": "opensearch", "url": opensearch_url, "index": index, **settings}
        async with broker_of({"timeout": "30s"}, os=backend) as broker:
            return await broker.search(text, fields=fields)

    return search


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("TCP/IP", {"net"}),
        ('the "basics', {"net"}),
        ("guide: basics", {"net", "run"}),
        ("guide -second", {"net", "run"}),
        ("guide AND (", {"net", "run"}),
        ("cat:Sport", set()),
        ("*", set()),
    ],
)
async def test_text_is_never_syntax(search, text, expected):
    response = await search(text, search_fields=["title^2", "text", "n"])
    assert (set(ids(response)), response.degraded) == (expected, False)


async def test_fields_and_stored_vectors(search):
    assert set((await search("running")).hits[0].fields) == {"title", "text", "cat"}
    assert set((await search("running", ["v", "cat"])).hits[0].fields) == {"v", "cat"}
    assert (await search("running", [])).hits[0].fields == {}
    assert ids(await search("running", [], id_field="cat")) == ["Sport"]


async def test_a_query_template(search):
    assert ids(await search("second guide", query={"match_phrase": {"text": "{query}"}})) == ["run"]


@pytest.mark.parametrize(
    "text",
    [
        "networks " * 5000,
        "networks " + " ".join(f"w{n}" for n in range(20_000)),
        "networks" + "文" * 9000,
    ],
    ids=["repeats", "distinct words", "no spaces"],
)
@pytest.mark.parametrize("fields", [["text"], ["*"]])
async def test_a_very_long_query_gets_an_answer_and_is_told_of_the_cut(search, text, fields):
    response = await search(text, search_fields=fields)
    assert ids(response) == ["net"]
    assert "too long" in response.backends["os"].reason


@pytest.mark.parametrize("suffix", ["-typo", "-typo*"])
async def test_a_name_that_matches_no_index_is_an_error(search, opensearch, index, suffix):
    with pytest.raises(SearchFailed, match=f"no index matches '{index}-typo"):
        await search("guide", index=index + suffix)
    assert not opensearch.indices.exists(index=index + "-typo")


async def test_a_failed_shard_is_partial(search, opensearch, index, unique_name):
    load(opensearch, unique_name, {"other": {"n": "abc"}})
    response = await search("abc", index=f"{index},{unique_name}", query={"term": {"n": "{query}"}})
    assert (ids(response), response.backends["os"].reason) == (["other"], "1 of 2 shards failed")


async def test_a_search_that_the_engine_cuts_short_is_partial(search, opensearch, unique_name):
    for segment in range(5):  # the engine looks at its clock between segments
        load(opensearch, unique_name, {f"{segment}-{n}": {"text": "slow"} for n in range(600)})
    slow = "double x; for (int i = 0; i < 9000; i++) { x += Math.sin(x + i); } return 1 + x * x;"
    query = {"script_score": {"query": {"match": {"text": "{query}"}}, "script": {"source": slow}}}

    def in_a_hurry(sent):
        """Shortens only the engine's limit, so that the test is no race against the broker's."""
        assert sent.json["timeout"].endswith("ms")
        return opensearch.search(index=unique_name, body=sent.json | {"timeout": "1ms"})

    async with Stub(in_a_hurry) as relay:
        response = await search("slow", url=relay.url, query=query)
    assert response.backends["os"].reason == "the engine ran out of time"
