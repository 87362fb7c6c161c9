from random import Random

import pytest

from search_broker import InvalidQuery
from search_broker.plugin import BackendError, OneOf
from tests.fakes import Fake, broker_of, ids
from tests.search.federating import LETTERS, Letters, Scored, cosines


def federation(settings=None, /, **corpora):
    backends = {
        f"{corpus}{number}": {"adapter": each, "corpus": corpus}
        | ({"embedder": "letters"} if each.needs_vector else {})
        for corpus, members in corpora.items()
        for number, each in enumerate(members)
    }
    return broker_of(LETTERS | (settings or {}), **backends)


def assert_explained(response):
    scores = [hit.score for hit in response.hits]
    assert scores == sorted(scores, reverse=True)
    for hit in response.hits:
        assert sum(each.contribution for each in hit.sources.values()) == pytest.approx(hit.score)


async def test_each_corpus_keeps_its_order_and_is_placed_by_similarity():
    response = await federation(
        shop=[Fake("p2", "p3", "p1"), cosines(p1=0.5, p2=0.3)],
        help=[Fake("h1"), cosines(h1=0.8, h2=0.4)],
    ).search("x")
    assert ids(response) == ["h1", "p2", "h2", "p1", "p3"]
    assert [hit.score for hit in response.hits[:4]] == [0.8, 0.5, 0.4, 0.3]
    assert [hit.corpus for hit in response.hits[:2]] == ["help", "shop"]
    assert response.merged_by == {"shop": "similarity", "help": "similarity"}
    assert_explained(response)


async def test_without_similarities_corpora_take_turns_and_equal_ids_stay_apart():
    broker = federation({"embedders": {}}, a=[Fake("1", "2")], b=[Fake("1", "2"), Fake("1", "2")])
    response = await broker.search("x")
    assert [(hit.corpus, hit.id) for hit in response.hits] == [(c, i) for i in "12" for c in "ab"]
    assert (response.merged_by, response.degraded) == ({"a": "turns", "b": "turns"}, False)
    assert_explained(response)


async def test_a_corpus_without_similarities_has_its_best_hits_embedded_once():
    broker = federation(shop=[cosines(p=0.8, q=0.1)], help=[Scored(xxy=9, xxxx=8, xyy=7, z=1)])
    Letters.texts.clear()
    for _ in range(2):
        response = await broker.search("x")
        assert ids(response) == ["xxy", "xxxx", "p", "xyy", "z", "q"]
    assert response.merged_by == {"shop": "similarity", "help": "estimate"}
    assert (Letters.texts, response.degraded) == (["x", "xxy", "xxxx", "xyy"], False)
    assert_explained(response)


async def test_an_embedder_that_no_backend_uses_still_estimates():
    assert ids(await federation(a=[Scored(y=1)], b=[Scored(xx=1)]).search("x")) == ["xx", "y"]


async def test_a_failed_vector_backend_or_an_unknown_scale_is_estimated():
    down = Fake(error=BackendError("down"), needs_vector=True)
    unknown = Scored({"needs_vector": True}, y=99)
    response = await federation(a=[unknown], b=[Scored(xx=1), down], c=[cosines(m=0.5)]).search("x")
    assert ids(response) == ["xx", "m", "y"]
    assert response.merged_by == {"a": "estimate", "b": "estimate", "c": "similarity"}


async def test_if_estimating_fails_all_take_turns_and_it_is_reported():
    response = await federation(a=[Fake("1", "2")], b=[cosines(p=0.9, q=0.8)]).search("x")
    assert (ids(response), response.degraded) == (["1", "p", "2", "q"], True)
    assert response.stages["estimate"].reason == "the hits of 'a' have no text to embed"


async def test_the_callers_one_vector_is_one_model():
    backends = {c: {"adapter": cosines(d=s), "corpus": c} for c, s in (("a", 0.1), ("b", 0.9))}
    broker = broker_of(**backends)
    assert (await broker.search("x", vector=[1])).hits[0].corpus == "b"
    assert (await broker.search("x", vector={"a": [1], "b": [2]})).merged_by["a"] == "turns"


async def test_prefixes_are_corpora_unless_weights_differ_or_they_share_a_corpus():
    async def order(a=None, both=None, **arguments):
        one = {"adapter": Fake("1", "2"), "id_prefix": "a:", **(a or {}), **(both or {})}
        two = {"adapter": Fake("1", "2"), "id_prefix": "b:", **(both or {})}
        return ids(await broker_of(a=one, b=two, c=two).search("x", **arguments))

    fused = ["b:1", "b:2", "a:1", "a:2"]
    assert await order() == ["a:1", "b:1", "a:2", "b:2"]
    assert await order({"weight": 1.1}) == await order(weights={"a": 1.1}) == fused
    assert await order(both={"corpus": "all"}) == fused


async def test_each_corpus_can_have_its_own_filter_beside_the_searchs():
    a, b, c = (Fake("1", enforces_filters=True) for _ in range(3))
    broker = federation({"embedders": {}}, a=[a], b=[b], c=[c])
    corpora = {"a": {"filter": {"f": 1}}, "b": {}}
    response = await broker.search("x", corpora=corpora, filter={"g": 2})
    assert a.queries[0].filter.parts == (OneOf("g", (2,)), OneOf("f", (1,)))
    assert (b.queries[0].filter, c.queries, response.degraded) == (OneOf("g", (2,)), [], False)
    assert [hit.corpus for hit in (await broker.search("x", corpora=["c"])).hits] == ["c"]


async def test_capped_pages_show_every_hit_once():
    rng = Random(0)
    for _ in range(30):
        sizes = {corpus: rng.randrange(12) for corpus in "abc"}
        lists = {c: [cosines(**{str(n): 1 / (n + 2) for n in range(s)})] for c, s in sizes.items()}
        caps = {corpus: {"limit": rng.choice([None, 1, 3])} for corpus in sizes}
        broker, shown, cursor = federation(**lists), [], None
        while True:
            page = await broker.search("x", corpora=caps, limit=rng.randrange(1, 8), cursor=cursor)
            corpora = [hit.corpus for hit in page.hits]
            assert all(corpora.count(c) <= (cap["limit"] or 99) for c, cap in caps.items())
            shown += [(hit.corpus, hit.id) for hit in page.hits]
            if not (cursor := page.next_cursor):
                break
        assert len(set(shown)) == len(shown) == sum(sizes.values())


@pytest.mark.parametrize(
    ("corpora", "problem"),
    [
        (["shpo"], "did you mean 'shop'"),
        ("shop", "must be a list"),
        ({}, "is empty"),
        ({"shop": {"limt": 2}}, "unknown field `limt`"),
        ({"shop": {"limit": 0}}, ">= 1"),
        ({"shop": {"filter": {"a": {"$what": 1}}}}, "unknown operator"),
    ],
)
async def test_bad_corpora_are_refused(corpora, problem):
    with pytest.raises(InvalidQuery, match=problem):
        await federation(shop=[Fake()], help=[Fake()]).search("x", corpora=corpora)
