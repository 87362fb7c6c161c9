"""The embedded backends: ranking quality, cost by size, late fetch, LangChain and LanceDB."""

import argparse
import asyncio
import os
import shutil
import tempfile
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from statistics import median_high

import numpy as np

from benchmarks.collection import LAYOUT, Collection
from benchmarks.contenders import whole
from benchmarks.embedded_index import build_index, costs_of, index_input, synthesised, write_input
from benchmarks.quality import evaluate
from benchmarks.report import print_heading, print_table
from benchmarks.timing import interleaved
from search_broker import Broker

FILTERS = {
    "none": None,
    "one tenant in 1,000": {"tenant": "t7"},
    "all but one tenant": {"tenant": {"$ne": "t7"}},
    "narrow range": {"price": {"$gte": 500, "$lt": 501}},
    "wide range of dates": {"published": {"$gte": "2002-01-01"}},
    "three wide clauses": {
        "tenant": {"$ne": "t7"},
        "price": {"$gt": 100},
        "published": {"$gte": "2002-01-01"},
    },
}
BACKENDS = {"Keyword": ["keyword"], "Vector": ["semantic"], "Both": ["keyword", "semantic"]}
LATE_FETCH = {"On": True, "Off": False, "`auto`": "auto"}
# The number of documents, the number of texts in each, the depth, and whether to highlight.
LOADS = {
    "Usual": (10_000, 1, 50, False),
    "Depth 15": (10_000, 1, 15, False),
    "Depth 1,000": (10_000, 1, 1000, False),
    "Highlighted": (10_000, 1, 50, True),
    "50 KB documents": (2000, 34, 50, False),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS, help="the rivals need the `bench` group")
    parser.add_argument("collection", type=Collection, help=LAYOUT)
    parser.add_argument("--sizes", type=int, nargs="+", help="numbers of documents")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(PARTS[options.part](options, Path(folder)))


async def quality(options, folder):
    documents = options.collection.documents()
    rows = [({"id": fields.pop("doc_id"), **fields}, vector) for fields, vector in documents]
    settings = build_index(folder, rows).settings
    scores = await evaluate(settings, options.collection)
    print_table(("Ranking", "nDCG@10"), [(n, f"{np.mean(s):.4f}") for n, s in scores.items()])


async def scale(options, folder):
    queries = options.collection.judged_queries()
    for size in options.sizes or (10_000, 100_000):
        built = build_index(folder / str(size), synthesised(options.collection, size))
        print_heading(f"\n{size:,} documents")
        print_table(("Indexing", ""), built.costs.items())
        async with Broker.from_dict(built.settings) as broker:
            searches = {
                (name, column): partial(search, broker, filter=filter, backends=backends)
                for name, filter in FILTERS.items()
                for column, backends in BACKENDS.items()
            }
            timings = await interleaved(
                searches, queries, at_once=1, rounds=options.rounds, per_round=20
            )
        print()
        print_table(
            ("Filter; median ms", *BACKENDS),
            [(name, *(f"{timings[name, by].p50_ms:.2f}" for by in BACKENDS)) for name in FILTERS],
        )


async def late_fetch(options, folder):
    queries, built, rows = options.collection.judged_queries(), {}, []
    for name, (size, length, depth, highlight) in LOADS.items():
        if (size, length) not in built:
            documents = synthesised(options.collection, size, length)
            built[size, length] = build_index(folder / str(len(built)), documents)
        async with AsyncExitStack() as brokers:
            searches = {}
            for column, choice in LATE_FETCH.items():
                backends = {
                    backend: section | {"late_fetch": choice}
                    for backend, section in built[size, length].settings["backends"].items()
                }
                broker = Broker.from_dict({"depth": depth, "backends": backends})
                await brokers.enter_async_context(broker)
                searches[column] = partial(search, broker, highlight=highlight)
            timings = await interleaved(
                searches, queries, at_once=1, rounds=options.rounds, per_round=20
            )
        rows.append((name, *(f"{timings[column].p50_ms:.2f}" for column in LATE_FETCH)))
    print_table(("Hybrid search; median ms", *LATE_FETCH), rows)


async def langchain(options, folder):
    from benchmarks.embedded_langchain import ensemble

    queries = options.collection.judged_queries()
    for size in options.sizes or (10_000,):
        rows = list(synthesised(options.collection, size))
        async with Broker.from_dict(build_index(folder / str(size), rows).settings) as broker:
            searches = {
                "search-broker": partial(search, broker),
                "LangChain": ensemble(rows, queries, depth=50),
            }
            timings = await interleaved(
                searches, queries, at_once=1, rounds=options.rounds, per_round=10
            )
        print_heading(f"{size:,} documents, 50 candidates from each side, vector given")
        print_table(
            ("", "Median ms", "CPU ms"),
            [(name, f"{took.p50_ms:.2f}", f"{took.cpu_ms:.2f}") for name, took in timings.items()],
        )


async def lancedb(options, folder):
    os.environ.setdefault("LANCEDB_LOG", "error")  # It would print warnings for every search.
    from benchmarks import embedded_lancedb

    queries = options.collection.judged_queries()
    for size in options.sizes or (100_000,):
        place, runs = folder / str(size), {"search-broker": [], "LanceDB": []}
        write_input(place, synthesised(options.collection, size))
        for _ in range(options.rounds):
            runs["search-broker"].append((built := index_input(place)).costs)
            shutil.rmtree(theirs := place / "lance", ignore_errors=True)
            runs["LanceDB"].append(costs_of([embedded_lancedb.__file__], place, theirs))
        print_heading(f"\n{size:,} documents; LanceDB's approximate index is built off the clock")
        print_table(
            ("Indexing; median", *runs),
            [
                (n, *(median_high(c[n] for c in each) for each in runs.values()))
                for n in built.costs
            ],
        )
        lance = await embedded_lancedb.Approximate().open(place)
        async with Broker.from_dict(built.settings) as broker:
            searches = {
                "search-broker, depth 50": partial(search, broker),
                "LanceDB, depth 50": partial(lance.hybrid, limit=50),
                "LanceDB, depth 10": partial(lance.hybrid, limit=10),
            }
            for query in queries[:50]:  # Both keep in memory what their first searches read.
                for each in searches.values():
                    await each(query)
            timings = await interleaved(
                searches, queries, at_once=1, rounds=3 * options.rounds, per_round=20
            )
            print()
            print_table(
                ("Hybrid search, top ten", "Median ms", "CPU ms"),
                [(name, f"{t.p50_ms:.2f}", f"{t.cpu_ms:.2f}") for name, t in timings.items()],
            )
            await against_brute_force(broker, lance, np.load(place / "vectors.npy"), queries)


async def against_brute_force(broker, lance, vectors, queries):
    """By cosine, not by id, since equal documents may come in either order."""
    vectors, recalls = vectors.astype(np.float64), []
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    for query in queries:
        cosines = vectors @ query.vector / np.linalg.norm(query.vector)
        best = np.sort(cosines)[:-51:-1]
        hits = await search(broker, query, backends=["semantic"], limit=50)
        if not np.allclose([cosines[int(hit.id[1:])] for hit in hits], best, rtol=0, atol=1e-6):
            raise SystemExit(f"the nearest 50 to {query.text!r} are not those of brute force")
        theirs = [cosines[int(id[1:])] for id in await lance.nearest(query, 10)]
        recalls.append(sum(cosine >= best[9] - 1e-6 for cosine in theirs) / 10)
    print(f"\nFor all {len(queries)} queries, our nearest 50 are those of brute force, in order.")
    print(f"LanceDB finds {np.mean(recalls):.0%} of the nearest ten.")


async def search(broker, query, **options):
    return whole(await broker.search(query.text, vector=query.vector, **options)).hits


PARTS = {
    "quality": quality,
    "scale": scale,
    "late-fetch": late_fetch,
    "langchain": langchain,
    "lancedb": lancedb,
}

if __name__ == "__main__":
    main()
