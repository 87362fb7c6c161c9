"""Recipes whose servers do not run in CI, against the stand-ins in stand_ins.py."""

import json
from functools import partial

import pytest
import yaml
from jsonschema import Draft202012Validator

from search_broker import SearchFailed
from tests.fakes import ids, statuses
from tests.recipes.stand_ins import ENGINES
from tests.support.process import CHECKOUT
from tests.support.stub import Stub

RECIPES = sorted((CHECKOUT / "config" / "recipes").glob("*.yaml"))
TYPED = '{!lucene} "fan" -noise AND title:* ${sys} (a|b) 10,000 \\'
WORDS = "lucene fan noise and title sys a b 10,000"
DOCUMENTS = [
    {"id": str(n), "title": "Fan", "text": "A fan", "tenant": "acme" if n % 60 == 59 else "Acme"}
    for n in range(1200)
]


@pytest.fixture
def exchange(recipe):
    async def search(name, count, text=TYPED, flaw=None, **options):
        engine = partial(ENGINES[name], DOCUMENTS[:count], flaw=flaw)
        async with Stub(engine) as stub, recipe(name, stub.url) as broker:
            return await broker.search(text, **options), stub.requests

    return search


@pytest.mark.parametrize("file", RECIPES, ids=lambda file: file.stem)
def test_a_recipe_fits_the_schema(file):
    schema = json.loads((CHECKOUT / "config" / "broker.schema.json").read_bytes())
    Draft202012Validator(schema).validate(yaml.safe_load(file.read_text()))


@pytest.mark.parametrize("name", ENGINES)
async def test_hits_and_no_hits(exchange, name):
    (hit,) = (await exchange(name, 1))[0].hits
    (source,) = hit.sources.values()
    assert (hit.id, hit.fields["title"], hit.fields["text"], source.score) == (
        "0",
        "Fan",
        "A fan",
        2,
    )
    response, _ = await exchange(name, 0)
    assert (response.hits, response.degraded) == ([], False)


@pytest.mark.parametrize(
    ("name", "text"),
    [("typesense", WORDS), ("vespa", WORDS), ("azure-ai-search", WORDS), ("weaviate", TYPED)],
)
async def test_the_text_is_one_whole_value(exchange, name, text):
    _, [sent] = await exchange(name, 1)
    body = json.dumps(sent.json)
    assert (body.count(json.dumps(text)), body.count("noise")) == (1, 1)


@pytest.mark.parametrize("name", ENGINES)
async def test_a_tenant_gets_all_of_its_own_and_no_others(exchange, name):
    response, _ = await exchange(name, 240, scope={"tenant": "acme"})
    assert (ids(response), response.degraded) == (["59", "119", "179", "239"], False)


@pytest.mark.parametrize("name", ["vespa", "weaviate", "azure-ai-search"])
async def test_a_field_that_hits_do_not_carry_cannot_be_filtered_on(exchange, name):
    with pytest.raises(SearchFailed, match="'secret' is not among the fields"):
        await exchange(name, 1, filter={"secret": {"$ne": True}})


@pytest.mark.parametrize("name", ["typesense", "vespa", "azure-ai-search"])
async def test_an_incomplete_list_is_reported(exchange, name):
    response, _ = await exchange(name, 1, flaw="partial")
    assert (ids(response), *statuses(response).values()) == (["0"], "partial")


@pytest.mark.parametrize("name", ENGINES)
async def test_a_failure_is_not_no_matches(exchange, name):
    with pytest.raises(SearchFailed, match="it broke"):
        await exchange(name, 1, flaw="error")


@pytest.mark.parametrize(
    ("name", "cap"), [("typesense", 250), ("vespa", 400), ("azure-ai-search", 1000)]
)
async def test_a_page_size_cap_is_kept_and_reported_if_it_cuts(exchange, name, cap):
    for count, found, status in [(1200, cap, "partial"), (cap - 1, cap - 1, "ok")]:
        response, _ = await exchange(name, count, limit=1100)
        assert (len(response.hits), *statuses(response).values()) == (found, status)


async def test_operators_alone_match_nothing_rather_than_everything(exchange):
    response, sent = await exchange("typesense", 1, "*")
    assert (response.hits, response.degraded, sent) == ([], False, [])
