"""Filters, scope, field names and highlights, as they pass between callers and adapters."""

import pytest

from search_broker import InvalidQuery, SearchFailed
from search_broker.model.filters import And, OneOf, Range
from search_broker.plugin import MATCH_END, MATCH_START, Candidate, Unenforceable
from tests.fakes import Fake, broker_of, ids, statuses
from tests.support.stub import Stub


async def test_a_filter_and_a_scope_both_reach_the_backend_under_its_own_names():
    fake = Fake(enforces_filters=True)
    broker = broker_of(a={"adapter": fake, "field_map": {"tenant": "meta.org", "m": "meta"}})
    await broker.search("q", filter={"m.year": {"$gte": 2020}}, scope={"tenant": "acme"})
    both = And((OneOf("meta.org", ("acme",)), Range("meta.year", (("gte", 2020),))))
    assert fake.queries[0].filter == both


@pytest.mark.parametrize(
    "restriction", [{"filter": {"n": 1}}, {"scope": {"n": 1}}, {"scope": {"n": []}}]
)
async def test_a_backend_that_cannot_enforce_is_skipped_and_named(restriction):
    unable = Fake("leak")
    picky = Fake(enforces_filters=True, error=Unenforceable("'n' is analysed text"))
    broker = broker_of(able=Fake("x", enforces_filters=True), unable=unable, picky=picky)
    response = await broker.search("q", **restriction)
    assert statuses(response) == {"able": "ok", "unable": "skipped", "picky": "skipped"}
    assert (ids(response), response.degraded, unable.queries) == (["x"], True, [])


@pytest.mark.parametrize("arguments", [{}, {"scope": {"team": "a"}}, {"filter": {"tenant": "a"}}])
async def test_a_required_scope_cannot_be_left_out(arguments):
    broker = broker_of({"scope": {"required": ["tenant"]}}, a=Fake(enforces_filters=True))
    with pytest.raises(InvalidQuery, match="scope must include 'tenant'"):
        await broker.search("q", **arguments)


async def test_hits_have_the_same_names_whichever_backend_found_them():
    stored = {"content": "B", "tenant": "decoy", "meta": {"org": "acme"}, "n": 1}
    fake = Fake(Candidate("b", None, stored))
    broker = broker_of(a={"adapter": fake, "field_map": {"text": "content", "tenant": "meta.org"}})
    assert (await broker.search("q")).hits[0].fields == {"text": "B", "tenant": "acme", "n": 1}
    assert (await broker.search("q", fields=["text"])).hits[0].fields == {"text": "B"}
    assert fake.queries[1].fields == ("content",)


async def test_stores_that_share_no_id_join_on_a_hash_of_the_text():
    a = {"adapter": Fake(Candidate(1, None, {"text": "same"})), "id_hash": "text"}
    b = {"adapter": Fake(Candidate(2, None, {"body": "same\n"})), "id_hash": "text"}
    (hit,) = (await broker_of(a=a, b=b | {"field_map": {"text": "body"}}).search("q")).hits
    assert (list(hit.sources), hit.fields) == (["a", "b"], {"text": "same"})


async def test_id_prefix_keeps_corpora_apart():
    broker = broker_of(a={"adapter": Fake(1), "id_prefix": "faq:"}, b=Fake(1))
    assert ids(await broker.search("q")) == ["faq:1", "1"]


async def test_highlights_are_safe_html_under_the_callers_names():
    fragment = f"<script>{MATCH_START}a&b{MATCH_END} {MATCH_START}<mark>"
    fake = Fake(Candidate("x", None, None, {"content": [fragment]}))
    broker = broker_of(a=Fake("x"), b={"adapter": fake, "field_map": {"text": "content"}})
    (hit,) = (await broker.search("q", highlight=True)).hits
    assert hit.highlights == {"text": ["&lt;script&gt;<mark>a&amp;b</mark> &lt;mark&gt;"]}


async def sent_over_http(settings, **arguments):
    async with (
        Stub({"hits": []}) as stub,
        broker_of(a={"type": "http", "url": stub.url, **settings}) as b,
    ):
        await b.search("q", **arguments)
    return stub.requests[0]


async def test_an_http_backend_is_sent_filters_only_if_it_enforces_them():
    assert (await sent_over_http({"filters": True})).json == {"query": "q", "limit": 50}
    sent = await sent_over_http({"filters": True}, filter={"n": 1}, scope={"t": "a"})
    assert sent.json["filter"] == {"$and": [{"t": {"$in": ["a"]}}, {"n": {"$in": [1]}}]}
    sent = await sent_over_http({"scope_headers": {"t": "X-T"}}, scope={"t": "a"})
    assert (sent.headers["x-t"], "filter" in sent.json) == ("a", False)


@pytest.mark.parametrize(
    "arguments",
    [
        {"filter": {"n": 1}},
        {"scope": {"u": 1}},
        {"scope": {"t": ["a", "b"]}},
        {"scope": {"t": "a\r\nb"}},
    ],
)
async def test_an_http_backend_is_skipped_for_what_its_headers_cannot_carry(arguments):
    with pytest.raises(SearchFailed, match="cannot enforce"):
        await sent_over_http({"scope_headers": {"t": "X-T"}}, **arguments)
