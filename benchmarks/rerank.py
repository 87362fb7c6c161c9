"""What a reranker does to RRF's nDCG@10, on a seeded sample of each collection's queries."""

import argparse
import asyncio
import random
import time
from functools import partial
from pathlib import Path

from benchmarks.collection import LAYOUT, Collection
from benchmarks.engines import loaded_engines
from benchmarks.quality import gain, ndcg, top_ten
from benchmarks.report import print_heading, print_table
from search_broker import Broker


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="a Cohere-style endpoint, such as rerank_server.py prints")
    parser.add_argument("folders", type=Path, nargs="+", help=f"each is {LAYOUT}")
    parser.add_argument("--queries", type=int, default=50, help="from each collection")
    parser.add_argument("--window", type=int, default=20)
    options = parser.parse_args()
    rerank = {"type": "cohere", "url": options.url, "window": options.window}
    print_heading(f"nDCG@10, reranking the best {options.window}")
    rows, differences = [], []
    for folder in options.folders:
        collection = Collection(folder)
        judged = collection.judged_queries()
        queries = random.Random(0).sample(judged, min(options.queries, len(judged)))
        with loaded_engines(collection) as engines:
            settings = engines.broker_settings() | {"timeout": "2m"}
            before, _ = asyncio.run(evaluate(settings, queries, collection))
            after, took = asyncio.run(evaluate(settings | {"rerank": rerank}, queries, collection))
        differences.append(after - before)
        means = (f"{scores.mean():.4f}" for scores in (before, after))
        rows.append((folder.name, len(queries), *means, gain([after - before]), f"{took:.2f}"))
    rows.append(("Mean", "", "", "", gain(differences), ""))
    header = ("Collection", "Queries", "rrf", "Reranked", "Gain (95% interval)", "Seconds a search")
    print_table(header, rows)


async def evaluate(settings, queries, collection):
    """Each query's nDCG@10, and the seconds that a search took on average."""
    judgments = collection.judgments()
    async with Broker.from_dict(settings) as broker:
        started = time.perf_counter()
        scores = await ndcg(partial(top_ten, broker), queries, judgments)
        return scores, (time.perf_counter() - started) / len(queries)


if __name__ == "__main__":
    main()
