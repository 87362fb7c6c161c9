"""Recipes whose servers do not run here, against replies in the shapes that they document."""

import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from search_broker import SearchFailed
from search_broker_adapters.http.words import plain_words
from tests.fakes import ids, statuses
from tests.support.process import CHECKOUT
from tests.support.stub import Stub

RECIPES = sorted((CHECKOUT / "config" / "recipes").glob("*.yaml"))
TYPED = '{!lucene} "fan" -noise AND title:* ${sys} (a|b) \\'
WORDS = "lucene fan noise and title sys a b"
KEY = "a-long-test-key"
DOCUMENT = {"id": "7", "title": "Fan"}


def typesense(count, **more):
    hits = [{"document": DOCUMENT | {"id": str(7 + n)}, "text_match": 2} for n in range(count)]
    return {"found": count, "hits": hits, "search_cutoff": False} | more


def vespa(count, **more):
    hits = {"children": [{"id": "index:c/0/ab", "relevance": 2.0, "fields": DOCUMENT}]}
    root = {"fields": {"totalCount": count}, "coverage": {"full": True}}
    return {"root": root | (hits if count else {}) | more}


def weaviate(count, **more):
    hits = [{"title": "Fan", "_additional": {"id": "7", "score": "2"}}] * count
    return {"data": {"Get": {"Doc": hits}}} | more


def azure(count, **more):
    return {"value": [DOCUMENT | {"@search.score": 2.0}] * count} | more


REPLIES = {
    "typesense": typesense,
    "vespa": vespa,
    "weaviate": weaviate,
    "azure-ai-search": azure,
}


@pytest.fixture
def exchange(recipe):
    async def search(name, answer, text=TYPED, **options):
        async with Stub(answer) as stub, recipe(name, stub.url) as broker:
            return await broker.search(text, **options), stub.requests

    return search


@pytest.mark.parametrize("file", RECIPES, ids=lambda file: file.stem)
def test_a_recipe_fits_the_schema(file):
    schema = json.loads((CHECKOUT / "config" / "broker.schema.json").read_bytes())
    Draft202012Validator(schema).validate(yaml.safe_load(file.read_text()))


@pytest.mark.parametrize("name", REPLIES)
async def test_hits_and_no_hits(exchange, name):
    (hit,) = (await exchange(name, REPLIES[name](1)))[0].hits
    assert (hit.id, hit.fields["title"], *(s.score for s in hit.sources.values())) == (
        "7",
        "Fan",
        2,
    )
    response, _ = await exchange(name, REPLIES[name](0))
    assert (response.hits, response.degraded) == ([], False)


async def test_typesense_request(exchange):
    _, [sent] = await exchange("typesense", typesense(1))
    assert (sent.method, sent.path) == ("GET", "/collections/docs/documents/search")
    assert sent.query == {"q": WORDS, "query_by": "title,text", "per_page": "50", "prefix": "false"}
    assert sent.headers["x-typesense-api-key"] == KEY


async def test_vespa_request(exchange):
    _, [sent] = await exchange("vespa", vespa(1))
    assert (sent.path, sent.json["query"], sent.json["hits"]) == ("/search/", WORDS, 50)
    assert sent.json["yql"] == "select * from sources * where userQuery()"


async def test_weaviate_request(exchange):
    _, [sent] = await exchange("weaviate", weaviate(1))
    assert (sent.path, sent.json["variables"]) == ("/v1/graphql", {"text": TYPED, "limit": 50})
    assert "noise" not in sent.json["query"]


async def test_azure_request(exchange):
    _, [sent] = await exchange("azure-ai-search", azure(1))
    assert (sent.path, sent.query) == ("/indexes/docs/docs/search", {"api-version": "2024-07-01"})
    assert (sent.json["search"], sent.json["top"], sent.headers["api-key"]) == (WORDS, 50, KEY)


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("typesense", typesense(1, search_cutoff=True)),
        ("vespa", vespa(1, coverage={"full": False})),
        ("vespa", vespa(1, errors=[{"code": 12, "summary": "Timed out"}])),
        ("azure-ai-search", azure(1, **{"@odata.nextLink": "/more"})),
    ],
)
async def test_an_incomplete_list_is_reported(exchange, name, answer):
    response, _ = await exchange(name, answer)
    assert (ids(response), *statuses(response).values()) == (["7"], "partial")


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("vespa", vespa(0, errors=[{"code": 10, "message": "node lost"}])),
        ("weaviate", {"data": {"Get": {"Doc": None}}, "errors": [{"message": "node lost"}]}),
    ],
)
async def test_a_failure_inside_a_200_is_not_no_matches(exchange, name, answer):
    with pytest.raises(SearchFailed, match="node lost"):
        await exchange(name, answer)


@pytest.mark.parametrize(("count", "status"), [(250, "partial"), (249, "ok")])
async def test_a_page_size_cap_is_kept_and_reported_if_it_cuts(exchange, count, status):
    response, [sent] = await exchange("typesense", typesense(count), limit=300)
    assert (sent.query["per_page"], statuses(response)) == ("250", {"typesense": status})


async def test_operators_alone_match_nothing_rather_than_everything(exchange):
    response, sent = await exchange("typesense", typesense(1), "*")
    assert (response.hits, response.degraded, sent) == ([], False, [])


@pytest.mark.parametrize("text", ["don't e-mail v1.2 snake_case", "हिन्दी 泵 می\u200cروم"])
def test_words_are_left_whole(text):
    assert plain_words(text) == text
