"""What the broker relies on in every adapter, as tests for pytest."""

import asyncio
from random import Random
from typing import Any

import anyio
import msgspec
import pytest

from search_broker.plugin import (
    Adapter,
    BackendError,
    BackendQuery,
    Candidate,
    Filter,
    Unenforceable,
    matches,
    parse_filter,
    restricted,
)
from search_broker.testing.corpus import BEST_FIRST, RECORDS, TEXT, VECTOR
from search_broker.testing.filters import RandomFilters

# Read as syntax, each of these fails or changes which documents match.
AWKWARD = (
    '"pump',
    "pump -fan",
    "pump NOT fan",
    "pump AND",
    "missing: pump",
    "(pump [ {",
    "pump \\",
    "pump '; --",
    "pump ${x} {limit} %s",
    "pump & a=b # 100% ?",
    "pump\n\t\0 ü 泵 🙂",
)
FILTERS: tuple[dict[str, Any], ...] = (
    {"tenant": "acme"},
    {"tenant": "nobody"},
    {"tenant": 'acme" OR "*'},
    {"tenant": {"$in": ["Acme", "acme corp"]}},
    {"tags": "y"},
    {"tags": {"$ne": "x"}},
    {"tags": {"$exists": False}},
    {"year": {"$gt": 2019, "$lte": 2024}},
    {"day": {"$lte": "2024-03-01"}},
    {"$not": {"year": {"$gte": 2020}}},
    {"$or": [{"year": 2024}, {"tenant": "acme", "tags": "x"}]},
)
# The corpus's values and their near misses, so that an inexact bound or comparison shows.
_TENANTS = ("acme", "Acme", "acme corp", "ACME", "corp", "acme*")
_YEARS = (2019, 2020, 2024, 2020.0, 2019.5)
_TIMES = ("2024-03-01", "2024-03-02", "2024-03-01T00:00:00Z", "2024-03-02T01:00:00+01:00")
_RANDOM_FILTERS = RandomFilters(
    {"tenant": _TENANTS, "tags": ("x", "y", "X"), "year": (*_YEARS, "2020"), "day": _TIMES},
    numbers=_YEARS,
    times=_TIMES,
    others=("acme", "y", "", "*", "a'b\"c\\", "2024", 2024, 0, True, False),
)
_SCOPES: tuple[dict[str, tuple[str, ...]], ...] = ({}, {}, {"tenant": ("Acme", "acme")})


@pytest.mark.anyio
class AdapterContract:
    """Subclass this as `Test...`, with two fixtures, each of which closes what it made.

    `adapter` searches `corpus.RECORDS`, for any of the query's words or by vector. `broken` is an
    adapter whose index is missing or whose service is down.
    """

    @pytest.fixture
    def anyio_backend(self) -> str:
        return "asyncio"

    async def test_the_best_come_first(self, adapter: Adapter) -> None:
        found = await _search(adapter)
        expect(_ids(found), BEST_FIRST)
        scores = [hit.score for hit in found if hit.score is not None]
        expect(scores, sorted(scores, reverse=not adapter.scores_are_distances))

    async def test_the_limit_keeps_the_best(self, adapter: Adapter) -> None:
        expect(_ids(await _search(adapter, limit=2)), BEST_FIRST[:2])

    async def test_fields_belong_to_their_document(self, adapter: Adapter) -> None:
        texts = {record.id: record.fields["text"] for record in RECORDS}
        for hit in await _search(adapter):
            if hit.fields is not None:
                expect(_fields(hit)["text"], texts[str(hit.id)])

    @pytest.mark.parametrize("text", AWKWARD)
    async def test_text_is_not_syntax(self, adapter: Adapter, text: str) -> None:
        expect(sorted(_ids(await _search(adapter, text))), sorted(BEST_FIRST))

    @pytest.mark.parametrize("text", ["zebra", "*"])
    async def test_no_match_is_an_empty_list(self, adapter: Adapter, text: str) -> None:
        # A vector always has neighbours.
        expect(_ids(await _search(adapter, text)), BEST_FIRST if adapter.needs_vector else [])

    async def test_calls_may_overlap(self, adapter: Adapter) -> None:
        limits = [1, 2, 3, 4] * 5
        lists = await asyncio.gather(*(_search(adapter, limit=limit) for limit in limits))
        expect([_ids(found) for found in lists], [BEST_FIRST[:limit] for limit in limits])

    async def test_cancellation_is_obeyed_and_does_no_harm(self, adapter: Adapter) -> None:
        for turns in range(1, 30):  # to stop it at one `await` after another
            call = asyncio.create_task(_search(adapter))
            for _ in range(turns):
                await asyncio.sleep(0)
            was_running = call.cancel()
            await asyncio.wait([call])
            assert call.cancelled() == was_running, "the call swallowed its cancellation"
        expect(_ids(await _search(adapter)), BEST_FIRST)

    @pytest.mark.parametrize("source", FILTERS, ids=str)
    async def test_a_filter_is_exact_and_applies_before_the_limit(
        self, adapter: Adapter, source: dict[str, Any]
    ) -> None:
        if not adapter.enforces_filters:
            pytest.skip("the adapter is never sent a filter")
        filter = parse_filter(source)
        for limit in (10, 1):
            try:
                found = await _search(adapter, limit=limit, filter=filter, callers_filter=filter)
            except Unenforceable as refusal:
                pytest.skip(str(refusal))
            expect(_ids(found), _matching(filter)[:limit])

    async def test_random_filters_agree_with_matches(self, adapter: Adapter) -> None:
        if not adapter.enforces_filters:
            pytest.skip("the adapter is never sent a filter")
        rng, enforced = Random(0), 0
        for _ in range(300):
            source, scope = _RANDOM_FILTERS.draw(rng), rng.choice(_SCOPES)
            callers = parse_filter(source)
            filter = restricted(callers, scope)
            try:
                found = await _search(adapter, filter=filter, callers_filter=callers, scope=scope)
            except Unenforceable:
                continue
            enforced += 1
            expect(_ids(found), _matching(filter), f"filter {source}, scope {scope}: ")
        if not enforced:
            pytest.skip("the adapter refused every filter")

    async def test_a_failure_is_never_an_empty_list(self, broken: Adapter) -> None:
        with pytest.raises(BackendError):
            await _search(broken)

    @pytest.mark.parametrize("searches", [0, 1])
    async def test_closing_twice_leaves_no_task(self, adapter: Adapter, searches: int) -> None:
        before = asyncio.all_tasks()
        for _ in range(searches):
            await _search(adapter)
        await adapter.aclose()
        await adapter.aclose()
        if started := asyncio.all_tasks() - before:
            expect((await asyncio.wait(started, timeout=5))[1], set())


async def _search(
    adapter: Adapter, text: str = TEXT, limit: int = 10, **more: Any
) -> list[Candidate]:
    vector = VECTOR if adapter.needs_vector else None
    with anyio.fail_after(30) as scope:
        query = BackendQuery(text=text, limit=limit, vector=vector, deadline=scope.deadline, **more)
        if not (adapter.needs_verifying and query.filter):
            answer = await adapter.search(query)
            found = list(answer.candidates)
        else:  # As the broker does: it may return too much, and must never leave a match out.
            answer = await adapter.search(msgspec.structs.replace(query, limit=len(RECORDS)))
            found = [hit for hit in answer.candidates if matches(query.filter, _fields(hit))]
    expect(answer.partial, None)
    return found[:limit] if adapter.needs_verifying and query.filter else found


def _fields(hit: Candidate) -> dict[str, Any]:
    return msgspec.json.decode(msgspec.json.encode(hit.fields), type=dict[str, Any])


def _matching(filter: Filter | None) -> list[str]:
    kept = {record.id for record in RECORDS if not filter or matches(filter, record.fields)}
    return [id for id in BEST_FIRST if id in kept]


def _ids(found: list[Candidate]) -> list[str]:
    return [str(hit.id) for hit in found]


def expect(found: object, wanted: object, context: str = "") -> None:
    """pytest explains a failed `assert` only in test files."""
    assert found == wanted, f"{context}expected {wanted!r}, got {found!r}"
