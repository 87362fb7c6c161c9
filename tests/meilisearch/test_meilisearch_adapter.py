"""The `meilisearch` adapter on a real server."""

from collections import Counter
from contextlib import aclosing
from random import Random

import httpx
import pytest

from search_broker import SearchFailed
from search_broker.diagnosis.run import check
from search_broker.plugin import (
    QUERY_CUT,
    BackendError,
    BackendQuery,
    Counting,
    OneOf,
    Unenforceable,
    elements,
    matches,
    parse_filter,
    value_at,
)
from search_broker.settings.load import load_dict
from search_broker.testing.contract import AdapterContract
from search_broker.testing.corpus import RECORDS
from search_broker.testing.filters import RandomFilters
from search_broker_adapters.meilisearch import MeilisearchAdapter
from tests.fakes import broker_of, ids
from tests.support.meilisearch import fill, private_meilisearch
from tests.support.patience import long_deadline  # noqa: F401
from tests.support.stub import Stub
from tests.support.tenants import TenantsOfAnEngine

TEXTS = ("acme", "Acme", "acmé", " acme", "", " ", "2", "true", 'a" OR a = "b', "a\\", "x" * 600)
NUMBERS = (2, 2.5, 0, -1, 1e-7, 2**53, 2**53 + 1, 1e30)
TIMES = ("2024-03-01", "2024-03-01T23:00:00-02:00")
VALUES = (*TEXTS, *NUMBERS, *TIMES, True, False)
STORED = (*VALUES, None, [], [None], [1, 3], ["Acme", ["acme"]], {}, {"c": 1})
MIXED = [
    {"id": n, "text": ("pump", "fan", "valve")[n % 3], "a": value}
    | {"o": [{"b": STORED[-n]}, {"b": None}] if n % 2 else {"b": STORED[-n]}}
    for n, value in enumerate(STORED)
]
PROSE = [
    {"id": 1, "title": "Solar <b> fan", "text": "costs 10,000 euros", "tenant": "acme"},
    {"id": 2, "title": "Wind", "text": "the turbine fan", "tenant": "Acme"},
    {"id": 3, "title": "Other", "text": "nothing", "tenant": "acme"},
]
CROWD = [{"id": n, "text": "fan", "tenant": "Acme" if n >= 295 else "acme"} for n in range(300)]


def opened(backend, **more):
    return aclosing(MeilisearchAdapter(MeilisearchAdapter.Settings(**backend | more)))


async def ask(backend, text="fan", filter=None, limit=100, **more):
    async with opened(backend) as adapter:
        filter = filter and parse_filter(filter)
        return await adapter.search(BackendQuery(text=text, limit=limit, filter=filter, **more))


@pytest.fixture(scope="module")
def index(meilisearch_url, new_name):
    def make(documents, filterable=("tenant",), **settings):
        name = new_name()
        fill(meilisearch_url, name, documents, filterableAttributes=filterable, **settings)
        return {"type": "meilisearch", "url": meilisearch_url, "index": name}

    return make


@pytest.fixture(scope="module")
def corpus(index):
    # Meilisearch does not rank by how often a word occurs, so the order is spelt out.
    documents = [{"id": r.id, "pumps": r.fields["text"].count("pump"), **r.fields} for r in RECORDS]
    filterable = ["tenant", "tags", "year", "day", "missing"]
    return index(documents, filterable, rankingRules=["words", "pumps:desc"])


@pytest.fixture(scope="module")
def mixed(index):
    return index(MIXED, ["a", "o", "missing"], searchableAttributes=["text"])


@pytest.fixture(scope="module")
def prose(index):
    return index(PROSE, stopWords=["the"])


class TestContract(AdapterContract):
    @pytest.fixture
    async def adapter(self, corpus):
        async with opened(corpus) as adapter:
            yield adapter

    @pytest.fixture
    async def broken(self, corpus):
        async with opened(corpus, index="missing") as adapter:
            yield adapter


async def test_no_match_is_lost_and_counts_are_exact(mixed):
    filters, rng = RandomFilters({"a": VALUES, "o.b": VALUES}, NUMBERS, TIMES, VALUES), Random(0)
    async with opened(mixed) as adapter:
        for n in range(300):
            filter, path = parse_filter(filters.draw(rng, n % 3)), rng.choice(["a", "o.b"])
            counting = Counting((path,))
            query = BackendQuery(text="pump fan", limit=99, filter=filter, counting=counting)
            found = await adapter.search(query)
            kept = [doc for doc in MIXED if doc["text"] != "valve" and matches(filter, doc)]
            passing = {hit.id for hit in found.candidates if matches(filter, hit.fields)}
            assert passing == {str(doc["id"]) for doc in kept}, filter
            assert (found.counts.total, found.counts.is_exact) == (len(kept), True), filter
            values = (value for doc in kept for value in elements(value_at(doc, path)))
            wanted = Counter(repr(value) for value in values if not isinstance(value, dict))
            assert {repr(value): n for value, n in found.counts.facets[path]} == wanted


async def test_every_value_is_found_by_its_own_scope(mixed):
    async with broker_of(meili=mixed) as broker:
        for value in (value for value in VALUES if value not in ("", " ")):
            response = await broker.search("pump fan valve", scope={"a": value})
            own = [doc for doc in MIXED if matches(OneOf("a", (value,)), doc)]
            assert set(ids(response)) == {str(doc["id"]) for doc in own} != set()


async def test_a_tenant_is_found_behind_one_that_differs_in_case(index):
    async with broker_of(meili=index(CROWD)) as broker:
        response = await broker.search("fan", scope={"tenant": "Acme"}, fields=["text"])
    assert ids(response) == ["295", "296", "297", "298", "299"]
    assert response.backends["meili"].status == "ok"


async def test_the_indexs_limit_makes_lists_partial_and_totals_a_lower_bound(index):
    backend = index(CROWD[::-1], pagination={"maxTotalHits": 20})
    found = await ask(backend, filter={"tenant": "Acme"}, counting=Counting(("tenant",)))
    assert "maxTotalHits" in found.partial
    assert (found.counts.total, found.counts.is_exact, found.counts.facets) == (5, False, {})
    assert (await ask(backend, limit=20)).partial is None


@pytest.mark.parametrize("test", ["Wind", {"$ne": "Wind"}])
async def test_a_field_must_be_filterable(prose, test):
    with pytest.raises(Unenforceable, match=r"'title' is not filterable: add it to `filterable"):
        await ask(prose, filter={"tenant": "acme", "title": test})


async def test_a_field_that_hits_do_not_show_is_neither_tested_nor_counted(index):
    backend = index(PROSE, displayedAttributes=["id", "title"])
    with pytest.raises(Unenforceable, match="'tenant': add it to `displayedAttributes`"):
        await ask(backend, filter={"tenant": {"$ne": "acme"}})
    counts = (await ask(backend, counting=Counting(("tenant", "title"), limit=1))).counts
    assert (counts.total, counts.facets) == (2, {"title": [("Solar <b> fan", 1)]})
    assert "'tenant'" in counts.problem


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("10,000", ["1"]),
        ("fan -solar", ["1", "2"]),
        ('"fan wind"', ["2", "1"]),
        ("zebra turbine", ["2"]),
        ("fan nothing", ["3", "1", "2"]),
        ("the the wind", ["2"]),
        ("turbin", ["2"]),
        ("zebra " * 20 + "wind", ["2"]),
        ("\u0301 ?", []),
    ],
)
async def test_any_word_matches_and_rare_ones_rank_first(prose, text, found):
    assert [hit.id for hit in (await ask(prose, text)).candidates] == found


async def test_a_long_query_is_cut_and_says_so(prose):
    found = await ask(prose, "solar " + " ".join(f"w{n}" for n in range(1500)))
    assert ([hit.id for hit in found.candidates], found.partial) == (["1"], QUERY_CUT)


async def test_hits_have_the_fields_that_were_written(prose):
    async with broker_of(meili=prose) as broker:
        [hit] = (await broker.search("solar zebra euros", highlight=True)).hits
    assert hit.fields == PROSE[0]
    assert hit.highlights == {
        "title": ["<mark>Solar</mark> &lt;b&gt; fan"],
        "text": ["costs 10,000 <mark>euros</mark>"],
    }
    [few] = (await ask(prose, "solar", fields=("title",))).candidates
    assert few.fields == {"id": 1, "title": "Solar <b> fan"}


async def test_a_search_that_reached_the_cutoff_is_partial(prose):
    """This release has no cutoff, so its replies are given the setting of later ones."""

    async def slow(request):
        async with httpx.AsyncClient(base_url=prose["url"]) as server:
            body = (await server.request(request.method, request.path, json=request.json)).json()
        for result in body.get("results", ()):
            result["processingTimeMs"] = 150
        return body | {"searchCutoffMs": 150}

    async with Stub(slow) as stub:
        found = await ask(prose | {"url": stub.url}, counting=Counting())
    assert "searchCutoffMs" in found.partial
    assert not found.counts.is_exact


async def test_a_key_that_may_only_search_is_enough():
    master = "a-master-key-for-this-test"
    with private_meilisearch(master_key=master) as server:
        documents = [{"doc_id": doc["id"], "text": "fan", "tenant": doc["tenant"]} for doc in PROSE]
        settings = {"primary_key": "doc_id", "filterableAttributes": ["tenant"]}
        fill(server.url, "docs", documents, key=master, **settings)
        keys = httpx.get(f"{server.url}/keys", headers={"authorization": f"Bearer {master}"})
        [key] = [each["key"] for each in keys.json()["results"] if each["actions"] == ["search"]]
        backend = {"type": "meilisearch", "url": server.url, "index": "docs", "api_key": key}
        async with broker_of(meili=backend) as broker:
            assert ids(await broker.search("fan", scope={"tenant": "Acme"})) == ["2"]
        counts = (await ask(backend, filter={"tenant": "acme"}, counting=Counting())).counts
        assert (counts.total, counts.is_exact) == (2, True)
        goods = [{"sku": sku, "shop_id": 1, "text": "fan"} for sku in "ab"]
        fill(server.url, "goods", goods, key=master, primary_key="sku")
        with pytest.raises(BackendError, match="set `id_field`"):
            await ask(backend | {"index": "goods"})
        async with broker_of(meili=backend | {"index": "goods", "id_field": "sku"}) as broker:
            assert ids(await broker.search("fan")) == ["a", "b"]
        findings = await check(load_dict({"backends": {"one": backend, "two": backend}}))
        assert "problem" not in {each.level for each in findings}
        async with broker_of(meili=backend | {"api_key": "wrong"}) as broker:
            with pytest.raises(SearchFailed, match="credentials refused"):
                await broker.search("fan")


async def test_a_missing_index_fails_searches_and_check(prose):
    backend = prose | {"index": "typo"}
    async with broker_of(meili=backend) as broker:
        with pytest.raises(SearchFailed, match="there is no index"):
            await broker.search("fan")
    findings = await check(load_dict({"backends": {"meili": backend}}))
    assert [each.key for each in findings if each.level == "problem"] == ["backends.meili.index"]


async def test_check_passes_two_indexes_with_the_same_documents(index, prose):
    settings = {"backends": {"one": prose, "two": index(PROSE)}, "scope": {"required": ["tenant"]}}
    assert {each.level for each in await check(load_dict(settings))} == {"ok"}


class TestTenants(TenantsOfAnEngine):
    @pytest.fixture
    def make(self, meilisearch_url):
        def make(name, documents):
            fill(meilisearch_url, name, documents, filterableAttributes=["tenant", "team"])
            return {"type": "meilisearch", "url": meilisearch_url}

        return make
