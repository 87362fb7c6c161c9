from search_broker.plugin import BackendError, Candidate
from tests.fakes import Fake, broker_of, ids


def chunks(*names, **options):
    return Fake(
        *(Candidate(n, None, {"parent": n.split("#")[0], "text": n}) for n in names), **options
    )


async def test_a_long_document_votes_once_and_carries_its_best_chunk():
    a, b = chunks("d1#1", "d1#2", "d1#3", "d2#1"), chunks("d3#1", "d1#9")
    broker = broker_of({"group_by": "parent"}, a=a, b=b)
    response = await broker.search("q", fields=["text"])
    assert ids(response) == ["d1", "d3", "d2"]
    best = response.hits[0]
    assert [(s.rank, s.chunk) for s in best.sources.values()] == [(1, "d1#1"), (2, "d1#9")]
    assert (best.fields, a.queries[0].fields) == ({"text": "d1#1"}, ("text", "parent"))
    assert (await broker.search("q", weights={"b": 9})).hits[0].fields["text"] == "d1#9"
    assert len(ids(await broker.search("q", group_by=""))) == 6


async def test_a_hit_without_the_field_is_its_own_group():
    broker = broker_of(a=Fake("x", "d1", "y"), b=chunks("d1#4"))
    assert ids(await broker.search("q", group_by="parent")) == ["d1", "x", "y"]


LONG_FIRST = [f"long#{n}" for n in range(3000)] + [f"d{n}#0" for n in range(80)]


async def test_pages_stay_full_when_one_document_has_many_chunks():
    response = await broker_of(a=chunks(*LONG_FIRST)).search("q", group_by="parent")
    assert (len(response.hits), response.backends["a"].count, response.degraded) == (10, 50, False)


async def test_the_groups_found_so_far_survive_a_deeper_searchs_failure():
    class Shallow(Fake):
        async def search(self, query):
            if query.limit > 250:
                raise BackendError("HTTP 422")
            return await super().search(query)

    response = await broker_of(a=Shallow(*chunks(*LONG_FIRST).hits)).search("q", group_by="parent")
    assert (ids(response), response.backends["a"].status) == (["long"], "partial")
