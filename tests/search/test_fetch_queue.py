"""Searches that fetch at the same time share a request, and never each other's troubles."""

import asyncio

import anyio
import pytest

from search_broker.plugin import Adapter, Candidate, CandidateList
from tests.fakes import broker_of

pytestmark = pytest.mark.usefixtures("fake_clock")


class Engine(Adapter):
    """A text finds the documents named by its letters."""

    enforces_filters = shares_fetches = True

    def __init__(self, *fetch_times):
        self.fetches, self.fetch_times = [], list(fetch_times)

    async def search(self, query):
        found = [Candidate(id, None, None if query.deferral else {"t": id}) for id in query.text]
        return CandidateList(found, is_thin=bool(query.deferral))

    async def fetch(self, query, candidates):
        self.fetches.append("".join(each.id for each in candidates))
        await anyio.sleep(self.fetch_times.pop(0) if self.fetch_times else 0.01)
        return [Candidate(each.id, None, {"t": each.id}) for each in candidates]


def searching(engine):
    broker = broker_of(a={"adapter": engine, "late_fetch": True})

    async def search(text, **arguments):
        response = await broker.search(text, **arguments)
        assert "".join(hit.fields["t"] for hit in response.hits) == text
        assert not response.degraded
        return response.took_ms

    return search


async def test_those_that_wait_go_together():
    search = searching(engine := Engine())
    assert await asyncio.gather(*map(search, ("ab", "bc", "dc", "e"))) == [10, 20, 20, 20]
    assert engine.fetches == ["ab", "bcde"]


@pytest.mark.parametrize(
    "other", [{"scope": {"t": 2}}, {"scope": {"t": True}}, {"scope": {"t": 1}, "fields": ["t"]}]
)
async def test_only_alike_searches_share(other):
    search, own = searching(engine := Engine()), {"scope": {"t": 1}}
    await asyncio.gather(search("a", **own), search("b", **own), search("c", **other))
    assert sorted(engine.fetches) == ["a", "b", "c"]


async def test_a_stuck_fetch_holds_the_next_only_briefly():
    search = searching(Engine(9))
    assert (await asyncio.gather(search("a"), search("b")))[1] == 110


async def test_the_others_fetch_for_themselves_if_the_first_is_cancelled():
    search = searching(engine := Engine())
    searches = [asyncio.create_task(search(text)) for text in "abc"]
    await anyio.sleep(0.015)
    searches[1].cancel()
    assert await searches[2] == 25
    assert engine.fetches == ["a", "bc", "c"]
