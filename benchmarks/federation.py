"""Collections searched together as corpora, one split into shards, streaming, and many backends."""

import argparse
import asyncio
import time
from functools import partial
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.collection import LAYOUT, Collection
from benchmarks.contenders import whole
from benchmarks.engines import load_opensearch
from benchmarks.quality import ndcg, top_ten
from benchmarks.report import print_heading, print_table
from benchmarks.timing import interleaved
from search_broker import Broker
from search_broker.plugin import Candidate
from search_broker.testing import FakeBackend
from tests.support.opensearch import opensearch

SHARDS = 4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("corpora", "shards", "stream", "width"))
    parser.add_argument("folders", type=Path, nargs="*", help=f"each is {LAYOUT}")
    options = parser.parse_args()
    collections = {folder.name: Collection(folder) for folder in options.folders}
    with TemporaryDirectory() as folder:
        asyncio.run(globals()[options.part](collections, Path(folder)))


async def vector_index(path, documents):
    backend = {"type": "local-vector", "path": str(path)}
    async with Broker.from_dict({"backends": {"vectors": backend}}) as broker:
        await broker.upsert(
            [{"id": fields["doc_id"], **fields} for fields, _ in documents],
            vectors=[vector for _, vector in documents],
        )
    return backend


async def corpora(collections, folder):
    with opensearch() as server:
        backends = {}
        for name, collection in collections.items():
            index, documents = (
                f"broker-test-benchmark-{collection.fingerprint()}",
                collection.documents(),
            )
            load_opensearch(server.url, index, documents)
            keyword = {"type": "opensearch", "url": server.url, "index": index}
            vector = await vector_index(folder / name, documents) | {"embedder": "minilm"}
            for kind, backend in (("keyword", keyword), ("vector", vector)):
                backends[f"{name}-{kind}"] = backend | {"corpus": name, "id_prefix": f"{name}:"}
        settings = {"timeout": "60s", "embedders": {"minilm": {"type": "local"}}}
        as_one = {name: backend | {"corpus": "all"} for name, backend in backends.items()}
        rows = [
            await _row("Only the right corpus", settings, backends, collections, only_own=True),
            await _row("All lists fused as one corpus", settings, as_one, collections),
            await _row("Merged on similarity", settings, backends, collections),
        ]
        for name in collections:
            rest = {key: backend for key, backend in backends.items() if key != f"{name}-vector"}
            rows.append(await _row(f"{name} has only keywords", settings, rest, collections))
    print_heading("nDCG@10 of each collection's queries, sent to all")
    print_table(("Ranking", *collections, "Mean"), rows)


async def _row(label, settings, backends, collections, only_own=False):
    means = []
    async with Broker.from_dict(settings | {"backends": backends}) as broker:
        for name, collection in collections.items():
            judgments = {
                query: {f"{name}:{id}": grade for id, grade in grades.items()}
                for query, grades in collection.judgments().items()
            }
            search = partial(top_ten, broker, corpora=[name] if only_own else None)
            means.append((await ndcg(search, collection.judged_queries(), judgments)).mean())
    return (label, *(f"{value:.4f}" for value in (*means, mean(means))))


async def shards(collections, folder):
    rows = []
    for name, collection in collections.items():
        documents, queries = collection.documents(), collection.judged_queries()
        vectors, random = np.array([vector for _, vector in documents]), np.random.default_rng(0)
        splits = {
            "none": np.zeros(len(vectors), int),
            "at random": random.integers(SHARDS, size=len(vectors)),
            "by topic": (vectors @ random.choice(vectors, SHARDS).T).argmax(axis=1),
        }
        tops = {}
        for split, homes in splits.items():
            backends = {}
            for shard in np.unique(homes):
                own = [documents[at] for at in np.flatnonzero(homes == shard)]
                backend = await vector_index(folder / f"{name} {split} {shard}", own)
                backends[f"shard{shard}"] = backend | {"shard_of": "vectors"}
            async with Broker.from_dict({"timeout": "60s", "backends": backends}) as broker:
                tops[split] = [[hit.id for hit in await top_ten(broker, each)] for each in queries]
            same = sum(a == b for a, b in zip(tops[split], tops["none"], strict=True))
            rows += [(name, split, f"{same} of {len(queries)}")] if split != "none" else []
    print_table(("Collection", "Split", "Queries with the unsplit top ten"), rows)


def _fake(delay=0.0):
    hits = (Candidate(f"d{n}", 1 / (n + 1), {"text": "words " * 100}) for n in range(50))
    return FakeBackend(*hits, delay=delay)


async def stream(*_):
    lags = []
    async with Broker.from_dict({"backends": {"quick": _fake(0.01), "slow": _fake(0.5)}}) as broker:
        for _ in range(200):
            started = time.perf_counter()
            responses = broker.stream("words")
            await anext(responses)
            lags.append(1000 * (time.perf_counter() - started) - 10)
            await responses.aclose()
    print_heading("Backends of 10 and 500 ms: how long after 10 ms the first response comes")
    print_table(
        ("Median, ms", "p99, ms"), [(f"{median(lags):.2f}", f"{np.percentile(lags, 99):.2f}")]
    )


async def width(*_):
    kinds = {
        "one corpus": lambda n: {},
        "shards": lambda n: {"shard_of": "all"},
        "a corpus each": lambda n: {"corpus": f"c{n}"},
    }
    rows = []
    for kind, setting in kinds.items():
        searches = {}
        for count in (2, 50):
            backends = {f"b{n}": {"adapter": _fake(), **setting(n)} for n in range(count)}
            searches[count] = partial(_search, Broker.from_dict({"backends": backends}))
        timings = await interleaved(searches, ["words"], at_once=1, rounds=15, per_round=40)
        few, many = (1000 * timings[count].cpu_ms / count for count in (2, 50))
        rows.append((kind, f"{few:.0f}", f"{many:.0f}", f"{many / few:.2f}"))
    print_heading("CPU for each backend of a search, in µs, with no I/O")
    print_table(("Backends as", "2", "50", "Ratio"), rows)


async def _search(broker, text):
    whole(await broker.search(text))


if __name__ == "__main__":
    main()
