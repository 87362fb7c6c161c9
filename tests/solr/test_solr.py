"""The `solr` adapter on a real server."""

from collections import Counter
from contextlib import aclosing
from random import Random

import httpx
import pytest

from search_broker import SearchFailed
from search_broker.diagnosis.run import check
from search_broker.plugin import (
    QUERY_CUT,
    BackendQuery,
    Counting,
    Unenforceable,
    basic_auth,
    elements,
    matches,
    parse_filter,
    restricted,
)
from search_broker.settings.load import load_dict
from search_broker.testing.contract import AdapterContract
from search_broker.testing.corpus import RECORDS
from search_broker.testing.filters import RandomFilters
from search_broker_adapters.solr import SolrAdapter
from tests.fakes import broker_of, ids
from tests.support.stub import Stub, reply
from tests.support.tenants import TenantsOfAnEngine

LITERALS = [
    *("acme", "Acme", "acme corp", " acme", "AND", "TO", "*", "a*", "-a", "a\\", "\\u0041", "A"),
    *('a"b', "${q}", "${nothing:acme}", "{!lucene}*:*", "a,b", "/* a */", "a\nb", "é\u3000🙂"),
]
NUMBERS = (0, 1, -1, 2.5, 4.1, 4.10000001, 2**31 - 1, 2**31, 2**53 + 1, 2.0**53, 1e30, -1e300)
TIMES = ("2024-03-01", "2024-03-01T00:00:00.001Z", "2024-03-01T00:00:00.0005Z", "0001-01-01")
UUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
STORED = {
    "name_s": LITERALS,
    "names_ss": [["acme", "A"], ["*"]],
    "guessed": LITERALS,
    "n_i": [0, -1, 2**31 - 1],
    "n_ls": [[1, 2**53 + 1], [2**53], [-1, 2**31]],
    "n_f": [4.1, 2.5, 0.0, 1e30],
    "n_d": [4.1, 4.10000001, 2.0**53, -1.0],
    "on_b": [True, False],
    "at_dt": ["2024-03-01T00:00:00Z", "2024-03-01T00:00:00.001Z", "2024-03-02T00:00:00Z"],
    "key": [UUID],
}
TYPED = [
    {"id": str(n), "text": "pump" if n % 5 else "fan"}
    | {
        name: values[n % len(values)]
        for k, (name, values) in enumerate(STORED.items())
        if n % 11 != k
    }
    for n in range(44)
]
PROSE = [
    {"id": "1", "title": "Solar <b> fan", "text": "costs 10,000 euros", "org": 42},
    {"id": "2", "title": "Wind", "text": "turbine and fan", "org": 43, "note": "x" * 300},
    {"id": "3", "title": "Other", "text": "nothing", "body_t": "words", "hidden": "a", "old": "a"},
]


def opened(backend, **more):
    return aclosing(SolrAdapter(SolrAdapter.Settings(**backend | more)))


async def ask(backend, text="pump", filter=None, limit=100, **more):
    async with opened(backend) as adapter:
        filter = filter and parse_filter(filter)
        return await adapter.search(BackendQuery(text=text, limit=limit, filter=filter, **more))


@pytest.fixture(scope="module")
def schemaless(core):
    return core([{"id": record.id, **record.fields} for record in RECORDS])


@pytest.fixture(scope="module")
def typed(core):
    uuid = {"name": "uuid", "class": "solr.UUIDField"}
    return core(
        TYPED, schema={"add-field-type": uuid, "add-field": {"name": "key", "type": "uuid"}}
    )


@pytest.fixture(scope="module")
def prose(core):
    fields = [
        {"name": "hidden", "type": "string", "indexed": False, "docValues": False},
        {"name": "old", "type": "string", "docValues": False},
    ]
    return core(PROSE, schema={"add-field": fields})


class TestContract(AdapterContract):
    @pytest.fixture
    async def adapter(self, schemaless):
        async with opened(schemaless) as adapter:
            yield adapter

    @pytest.fixture
    async def broken(self, schemaless):
        async with opened(schemaless, collection="missing") as adapter:
            yield adapter


async def test_filters_and_counts_are_exact_on_every_type(typed):
    values = dict.fromkeys(STORED, NUMBERS) | dict.fromkeys(["name_s", "names_ss"], LITERALS)
    values |= {"guessed": LITERALS, "on_b": (True, False), "at_dt": TIMES}
    values["key"] = (UUID, UUID.upper(), "acme")
    filters, rng, enforced = RandomFilters(values, NUMBERS, TIMES, ("", 1, True)), Random(0), 0
    async with opened(typed) as adapter:
        for n in range(500):
            filter, path = parse_filter(filters.draw(rng, n % 3)), rng.choice(list(STORED))
            query = BackendQuery(text="pump", limit=100, filter=filter, counting=Counting((path,)))
            try:
                found = await adapter.search(query)
            except Unenforceable:
                continue
            enforced += 1
            kept = [doc for doc in TYPED if doc["text"] == "pump" and matches(filter, doc)]
            assert {hit.id for hit in found.candidates} == {doc["id"] for doc in kept}, filter
            assert (found.counts.total, found.counts.is_exact) == (len(kept), True)
            wanted = Counter(value for doc in kept for value in elements(doc.get(path)))
            assert dict(found.counts.facets[path]) == wanted
    assert enforced > 200


@pytest.mark.parametrize("field", ["name_s", "guessed"])
async def test_a_scope_is_literal(typed, field):
    async with broker_of(solr=typed) as broker:
        for value in LITERALS:
            response = await broker.search("pump fan", scope={field: value})
            assert set(ids(response)) == {doc["id"] for doc in TYPED if doc.get(field) == value}


@pytest.mark.parametrize(
    ("field", "values"),
    [("name_s", ["acme", *map("t {}".format, range(9000))]), ("n_i", range(-9000, 0))],
)
async def test_a_filter_may_list_more_values_than_a_query_has_clauses(typed, field, values):
    found = await ask(typed, "pump fan", {field: {"$in": list(values)}})
    assert len(found.candidates) == sum(doc.get(field) in ("acme", -1) for doc in TYPED)


async def test_a_header_scope_is_sought_in_the_fields_own_type(prose):
    async with opened(prose) as adapter:
        for field, value, wanted in (("org", 42, "1"), ("id", 2, "2")):
            filter = restricted(None, {field: (str(value), value)})
            found = await adapter.search(BackendQuery(text="fan", limit=9, filter=filter))
            assert [hit.id for hit in found.candidates] == [wanted]


@pytest.mark.parametrize(
    ("filter", "reason"),
    [
        ({"body_t": "words"}, "'body_t' is analysed text: make it a `string` field"),
        ({"hidden": "a"}, "'hidden' is not filterable: set `indexed`"),
        ({"typo": {"$ne": 1}}, "no field 'typo'"),
        ({"id:1 OR x_s": "a"}, "no field"),
        ({"org": "42"}, "'org' holds numbers, but is compared with text"),
        ({"note": "x" * 256}, "cut at 256 characters"),
    ],
)
async def test_a_refusal_says_what_to_change(prose, filter, reason):
    with pytest.raises(Unenforceable, match=reason):
        await ask(prose, filter=filter)


@pytest.mark.parametrize("section", ["defaults", "invariants"])
async def test_the_handlers_own_filter_and_ours_both_apply(core, section):
    backend = core(TYPED, select={section: {"fq": "on_b:true"}})
    found = await ask(backend, "pump fan", {"n_i": 0})
    wanted = {doc["id"] for doc in TYPED if doc.get("on_b") and doc.get("n_i") == 0}
    assert {hit.id for hit in found.candidates} == wanted


async def test_a_new_field_can_be_filtered_at_once(core):
    backend = core([{"id": "1", "text": "fan"}])
    async with broker_of(solr=backend) as broker:
        await broker.search("fan")
        update = f"{backend['url']}/{backend['collection']}/update?commit=true"
        httpx.post(update, json=[{"id": "2", "text": "fan", "tenant": "acme"}], timeout=60)
        assert ids(await broker.search("fan", scope={"tenant": "acme"})) == ["2"]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("10,000", {"1"}),
        ("fan -solar", {"1", "2"}),
        ("+wind fan", {"1", "2"}),
        ('"fan solar"', {"1", "2"}),
        ("solar AND wind", {"1", "2"}),
        ("OR", set()),
        ("*:*", set()),
        ("sol* win~ /.*/", set()),
        ("id:3", set()),
        ("{!lucene}*:*", set()),
        ('_query_:"{!lucene v=*:*}"', set()),
        ("${zebra:solar} ${", set()),
        ("\\u0066an wind\\", {"2"}),
        (" ", set()),
    ],
)
async def test_text_is_only_words(prose, text, found):
    assert {hit.id for hit in (await ask(prose, text)).candidates} == found


@pytest.mark.parametrize(("words", "gap"), [(600, " "), (1500, " "), (1500, ",w")])
async def test_a_long_query_is_cut_and_says_so(prose, words, gap):
    found = await ask(prose, "solar " + gap.join(f"w{n}" for n in range(words)))
    assert ([hit.id for hit in found.candidates], found.partial) == (["1"], QUERY_CUT)


async def test_hits_have_the_fields_that_were_written(prose):
    async with broker_of(solr=prose) as broker:
        [hit] = (await broker.search("solar", highlight=True)).hits
        assert hit.fields == PROSE[0]
        assert hit.highlights == {"title": ["<mark>Solar</mark> &lt;b&gt; fan"]}
    [few] = (await ask(prose, "solar", fields=("org",))).candidates
    assert few.fields == {"id": "1", "org": 42}


async def test_search_fields_are_mapped_and_boosted(prose):
    for fields, first in ((["name^9", "text"], "1"), (["name", "text^9"], "2")):
        backend = prose | {"search_fields": fields, "field_map": {"name": "title"}}
        assert (await ask(backend, "fan")).candidates[0].id == first


async def test_a_bad_facet_is_left_out(prose):
    counting = Counting(("typo", "body_t", "note", "old", "org"), limit=1)
    found = await ask(prose, "fan", counting=counting)
    assert (len(found.candidates), found.counts.total) == (2, 2)
    assert found.counts.facets == {"org": [(42, 1)]}
    assert all(repr(path) in found.counts.problem for path in counting.facets[:-1])


async def test_a_facet_that_solr_refuses_does_not_fail_the_search(prose):
    async def refuse_facets(request):
        if b"json.facet" in request.body:
            return reply({"error": {"msg": "unexpected docvalues type"}}, 500)
        async with httpx.AsyncClient(base_url=prose["url"]) as solr:
            return (await solr.request(request.method, request.path, json=request.json)).json()

    async with Stub(refuse_facets) as stub:
        found = await ask(prose | {"url": stub.url}, "fan", counting=Counting(("org",)))
    assert (len(found.candidates), found.counts.total, found.counts.facets) == (2, 2, {})
    assert "'org'" in found.counts.problem


async def test_a_search_that_solr_cut_short_is_partial(core):
    backend = core(TYPED, select={"defaults": {"maxHitsAllowed": 2}})
    found = await ask(backend, limit=2, counting=Counting(("name_s",)))
    assert found.candidates
    assert found.partial
    assert (found.counts.is_exact, found.counts.facets) == (False, {})


@pytest.mark.parametrize(
    ("change", "key", "message"),
    [
        ({"collection": "typo"}, "collection", "there is no collection 'typo'"),
        ({"search_fields": ["titel"]}, "search_fields", "no field 'titel'"),
    ],
)
async def test_a_wrong_name_fails_searches_and_check(prose, change, key, message):
    async with broker_of(solr=prose | change) as broker:
        with pytest.raises(SearchFailed, match=message):
            await broker.search("fan")
    findings = await check(load_dict({"backends": {"solr": prose | change}}))
    assert [each.key for each in findings if each.level == "problem"] == [f"backends.solr.{key}"]


async def test_check_passes_two_cores_with_the_same_documents(core, schemaless):
    other = core([{"id": record.id, **record.fields} for record in RECORDS])
    settings = {"backends": {"one": schemaless, "two": other}, "scope": {"required": ["tenant"]}}
    assert {each.level for each in await check(load_dict(settings))} == {"ok"}


async def test_credentials_are_sent_and_never_shown():
    async with Stub(reply("no such user as me:hunter2", 401)) as stub:
        backend = {"type": "solr", "url": f"{stub.url}/solr", "collection": "docs"}
        async with broker_of(solr=backend | {"username": "me", "password": "hunter2"}) as broker:
            with pytest.raises(SearchFailed, match="credentials refused") as failure:
                await broker.search("fan")
    assert stub.requests[0].headers["authorization"] == basic_auth("me", "hunter2")
    assert "hunter2" not in str(failure.value)


class TestTenants(TenantsOfAnEngine):
    key = "collection"

    @pytest.fixture
    def make(self, core):
        schema = {"add-field": {"name": "tenant", "type": "string"}}
        return lambda name, documents: core(documents, name, schema=schema)
