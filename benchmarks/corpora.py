"""nDCG@10 when several collections are searched together as corpora."""

import asyncio
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from benchmarks import arguments
from benchmarks.engines import load_opensearch, vector_index
from benchmarks.quality import ndcg, top_ten
from benchmarks.report import print_heading, print_table
from search_broker import Broker
from tests.support.opensearch import opensearch


def main():
    options = arguments.parser(__doc__, collections="+").parse_args()
    with TemporaryDirectory() as folder:
        asyncio.run(compare({each.name: each for each in options.collections}, Path(folder)))


async def compare(collections, folder):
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
