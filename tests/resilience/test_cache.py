import asyncio

import anyio
import pytest

from search_broker.plugin import BackendError, Candidate
from search_broker.resilience.cache import Cache
from tests.fakes import Fake, broker_of, ids, statuses


def cached(fake, **others):
    return broker_of(a={"adapter": fake, "cache": {"ttl": "30s"}}, **others)


async def test_a_list_is_kept_for_its_ttl_and_fused_afresh(fake_clock):
    fake = Fake(Candidate("x", 1.5, {"tags": ["a"]}), "y")
    broker = cached(fake)
    first = await broker.search("q")
    assert (await broker.search("q")).hits == first.hits
    assert (await broker.search("q", weights={"a": 2})).hits[0].score == 2 / 61
    assert len(fake.queries) == 1
    await anyio.sleep(30)
    await broker.search("q")
    assert len(fake.queries) == 2


async def test_everything_that_affects_a_list_is_in_its_key():
    fake = Fake("x", enforces_filters=True, needs_vector=True)
    broker = cached(fake)
    searches = [
        {},
        {"query": "Q"},
        {"scope": {"t": 1}},
        {"scope": {"t": "1"}},
        {"scope": {"t": True}},
        {"filter": {"t": 2}},
        {"filter": {"t": {"$ne": 2}}},
        {"vector": [2]},
        {"fields": ["a"]},
        {"limit": 60},
        {"highlight": True},
        {"group_by": "a"},
        {"group_by": "b"},
        {"limit": 100},
    ]
    for arguments in searches * 2:
        await broker.search(**{"query": "q", "vector": [1], **arguments})
    assert len(fake.queries) == len(searches)


@pytest.mark.parametrize("flaw", [{"partial": "cut short"}, {"error": BackendError("down")}])
async def test_only_complete_lists_are_kept(flaw):
    fake = Fake("x", **flaw)
    broker = cached(fake, b=Fake())
    await broker.search("q")
    await broker.search("q")
    assert len(fake.queries) == 2


async def test_identical_searches_share_a_call_that_outlives_the_first(fake_clock):
    fake = Fake("x", delay=1)
    broker = cached(fake, b=Fake())
    cancelled = asyncio.create_task(broker.search("q", timeout=0.5))
    others = asyncio.gather(
        broker.search("q", timeout=0.2), *(broker.search("q") for _ in range(9))
    )
    await anyio.sleep(0.1)
    cancelled.cancel()
    hasty, *patient = await others
    assert (statuses(hasty)["a"], len(fake.queries)) == ("timeout", 1)
    assert [ids(response) for response in patient] == [["x"]] * 9


async def test_a_hung_backend_trips_its_breaker_behind_a_cache(fake_clock):
    broker = cached(Fake(delay=float("inf")), b=Fake())
    seen = [statuses(await broker.search("q"))["a"] for _ in range(6)]
    assert seen == ["timeout"] * 5 + ["skipped"]


def test_the_least_recently_used_go_first_and_the_size_holds():
    cache = Cache(ttl=1, max_size=3000)
    for key in (b"a", b"b"):
        cache.put(key, "value", 1000, 0)
    cache.get(b"a", 0)
    cache.put(b"c", "value", 1000, 0)
    cache.put(b"huge", "value", 3000, 0)
    assert [key for key in (b"a", b"b", b"c", b"huge") if cache.get(key, 0)] == [b"a", b"c"]
    assert cache.size <= 3000
