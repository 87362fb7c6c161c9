"""Totals and facets on `local-keyword`, against counting by hand."""

import random
import shutil
from collections import Counter
from contextlib import aclosing
from pathlib import Path

import pytest

from search_broker.model.filter_syntax import parse_filter
from search_broker.plugin import BackendQuery, Counting, elements, matches, now, value_at
from tests.fakes import broker_of
from tests.local.indexes import backend, index, record, search
from tests.support.patience import long_deadline  # noqa: F401

WORDS = ["pump", "valve", "fan", "hose"]
VALUES = [True, False, 0, 1, 1.0, 2.5, 2**60 + 1, "1", "a", "A b", "", None]
FACETS = ["tenant", "tags", "n", "parts.kind", "parts", "absent"]
FILTERS = [None, {"n": {"$gte": 1}}, {"tags": "a"}, {"parts.kind": {"$ne": True}}, {"n": "none"}]
HOMES = {"eu": "shop", "us": "shop", "help": "help"}


def document(rng, id):
    return {
        "id": str(id),
        "text": " ".join(rng.sample(WORDS, 2)),
        "n": rng.randrange(4),
        "tags": rng.choices(VALUES, k=rng.randrange(4)),
        "parts": [{"kind": rng.choice(VALUES)} for _ in range(rng.randrange(3))],
    }


def by_hand(documents, path):
    return Counter(
        key
        for each in documents
        for key in {
            (isinstance(value, bool), value)
            for value in elements(value_at(each, path))
            if not isinstance(value, dict)
        }
    )


@pytest.mark.parametrize("seed", range(2))
async def test_counts_are_those_of_the_matches_in_scope_over_shards_and_corpora(tmp_path, seed):
    rng, stored = random.Random(seed), {}
    backends = {
        name: {"type": "local-keyword", "path": tmp_path / name, "corpus": corpus}
        | ({"shard_of": "stock"} if corpus == "shop" else {})
        for name, corpus in HOMES.items()
    }
    async with broker_of(**backends) as broker:
        for step in range(15):
            home, scope = list(HOMES)[step % 3], {"tenant": rng.choice(["acme", "globex"])}
            # The first writes are indexed by tantivy, and the later ones wait in the log.
            added = [document(rng, id) for id in rng.sample(range(700), 600 if step < 3 else 9)]
            await broker.upsert(added, scope=scope, backends=[home])
            stored |= {(HOMES[home], scope["tenant"], d["id"]): d | scope for d in added}
            gone = [str(id) for id in rng.sample(range(700), 5)]
            await broker.delete(gone, scope=scope, corpus=HOMES[home])
            for id in gone:
                stored.pop((HOMES[home], scope["tenant"], id), None)
            for _ in range(3 * (step > 1)):
                await compare(broker, stored, rng)


async def compare(broker, stored, rng):
    words, filter = rng.sample(WORDS, rng.randint(1, 2)), rng.choice(FILTERS)
    tenants, limit = rng.sample(["acme", "globex"], rng.randint(1, 2)), rng.choice([3, 100])
    corpora = {c: rng.choice(FILTERS) for c in rng.sample(["shop", "help"], rng.randint(1, 2))}
    response = await broker.search(
        " ".join(words),
        filter=filter,
        scope={"tenant": tenants},
        corpora={name: {"filter": own} for name, own in corpora.items()},
        total=True,
        facets=FACETS,
        facet_limit=limit,
    )
    expected = [
        each
        for (corpus, tenant, _), each in stored.items()
        if corpus in corpora and tenant in tenants and set(words) & set(each["text"].split())
        if all(matches(parse_filter(f), each) for f in (filter, corpora[corpus]) if f)
    ]
    assert not response.degraded
    assert (response.total.value, response.total.is_exact) == (len(expected), True)
    for path in FACETS:
        counts, found = by_hand(expected, path), response.facets[path]
        assert [each.count for each in found] == [n for _, n in counts.most_common(limit)]
        assert all(counts[isinstance(e.value, bool), e.value] == e.count for e in found)


async def counts_of(adapter, *paths, limit=100, **more):
    query = BackendQuery(text="pump", limit=1, counting=Counting(paths, limit), **more)
    return (await adapter.search(query)).counts


async def test_format_1_is_counted_without_its_deleted_documents(path):
    shutil.copytree(Path(__file__).parent / "format_1_checksums" / "keyword", path)
    async with aclosing(backend("keyword", path)) as adapter:
        found, counts = await search(adapter), await counts_of(adapter, "text")
    assert counts.total == len(found) == sum(count for _, count in counts.facets["text"]) > 1


async def test_out_of_time_the_facet_is_left_out_and_the_next_count_goes_on(path):
    async with aclosing(backend("keyword", path)) as adapter:
        await index(adapter, [record(id, n=id % 5) for id in range(600)])
        first, second = [await counts_of(adapter, "n", limit=2, deadline=now()) for _ in "12"]
    assert (first.total, first.facets, "no time" in first.problem) == (600, {}, True)
    assert (second.facets, second.problem) == ({"n": [(0, 120), (1, 120)]}, None)


async def test_what_is_kept_for_facets_is_bounded(path, monkeypatch):
    monkeypatch.setattr("search_broker_adapters.local.columns._MOST_BYTES", 3000)
    async with aclosing(backend("keyword", path)) as adapter:
        await index(adapter, [record(id, n=id, odd=id % 2) for id in range(50)])
        assert len((await counts_of(adapter, "odd", "n")).facets["n"]) == 50
        assert list(adapter._reader.current().columns._by_path) == ["odd"]
