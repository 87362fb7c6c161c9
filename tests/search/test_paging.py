import pytest
from hypothesis import given
from hypothesis import strategies as st

from search_broker import InvalidQuery
from search_broker.plugin import BackendError, Candidate
from tests.fakes import Fake, broker_of, ids


async def pages(broker, between=lambda: None, **arguments):
    found, cursor = [], None
    for _ in range(100):
        response = await broker.search("q", cursor=cursor, **arguments)
        found.append("".join(ids(response)))
        if not (cursor := response.next_cursor):
            return found
        between()
    pytest.fail("paging never ended")


async def test_pages_are_cut_from_the_whole_fused_order():
    assert await pages(broker_of(a=Fake(*"abxy"), b=Fake(*"cdxy")), limit=2) == ["xy", "ac", "bd"]
    broker = broker_of({"fusion": {"k": 1}}, a=Fake(*"1234"), b=Fake(*"54312"))
    assert await pages(broker, limit=2) == ["14", "23", "5"]


async def test_another_replica_continues_though_the_backend_reordered():
    first = await broker_of(a=Fake(*"abcd")).search("q", limit=2)
    second = await broker_of(a=Fake(*"cabd")).search("q", limit=2, cursor=first.next_cursor)
    assert (ids(second), second.next_cursor) == (["c", "d"], None)


@given(st.randoms(use_true_random=True), st.integers(1, 6))
async def test_no_hit_repeats_or_is_skipped_whatever_happens_between_pages(chance, limit):
    steady, flaky = Fake(*chance.sample("abcdefgh", 5)), Fake(*chance.sample("abcdefghijkl", 8))

    def upset():
        chance.shuffle(steady.hits)
        chance.shuffle(flaky.hits)
        flaky.error = BackendError("down") if not flaky.error and chance.random() < 0.5 else None

    upset()
    shown = "".join(await pages(broker_of(a=steady, b=flaky), upset, limit=limit))
    assert sorted(shown) == sorted({hit.id for hit in steady.hits + flaky.hits})


async def test_paging_ends_though_a_backend_stays_down():
    broker = broker_of(a=Fake(*"abc"), b=Fake(error=BackendError("down")))
    assert "".join(await pages(broker, limit=2)) == "abc"


async def test_a_smaller_limit_does_not_shorten_the_lists():
    broker = broker_of({"depth": 2}, a=Fake(*"abcd"), b=Fake(*"wxyz"))
    first = await broker.search("q", limit=4)
    assert ids(await broker.search("q", limit=1, cursor=first.next_cursor)) == ["c"]


@pytest.mark.parametrize(
    "other",
    [
        {"query": "r"},
        {"filter": {"n": 1}},
        {"scope": {"tenant": "b"}},
        {"group_by": "parent"},
        {"weights": {"a": 2}},
        {"vector": [0, 1]},
    ],
)
async def test_a_cursor_belongs_to_one_search(other):
    broker = broker_of(a=Fake(*"abc", enforces_filters=True, needs_vector=True))
    search = {"query": "q", "scope": {"tenant": "a"}, "vector": [1, 0], "limit": 1}
    cursor = (await broker.search(**search)).next_cursor
    with pytest.raises(InvalidQuery, match="cursor"):
        await broker.search(**search | other, cursor=cursor)


async def test_any_damage_to_a_cursor_is_noticed():
    broker = broker_of(a=Fake(*"abc"))
    cursor = (await broker.search("q", limit=1)).next_cursor
    flipped = [f"{cursor[:n]}{'AB'[c == 'A']}{cursor[n + 1 :]}" for n, c in enumerate(cursor)]
    for damaged in ["", "é", 5, cursor[:-1], cursor + "A", *flipped]:
        with pytest.raises(InvalidQuery, match="cursor"):
            await broker.search("q", cursor=damaged)


async def test_groups_are_paged_like_documents():
    chunks = [Candidate(f"{p}{n}", None, {"parent": p}) for p in "abc" for n in range(3)]
    assert await pages(broker_of(a=Fake(*chunks)), limit=2, group_by="parent") == ["ab", "c"]
