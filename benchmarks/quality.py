"""nDCG@10 through the broker, for each backend alone and for both fused."""

import argparse
import asyncio
from statistics import mean

import pytrec_eval

from benchmarks.collection import LAYOUT, Collection
from benchmarks.contenders import whole
from benchmarks.engines import loaded_engines
from benchmarks.report import print_heading, print_table
from search_broker import Broker

RANKINGS = {"keyword": ["keyword"], "semantic": ["semantic"], "fused": ["keyword", "semantic"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collection", type=Collection, help=LAYOUT)
    parser.add_argument("--depth", type=int, help="candidates from each engine")
    options = parser.parse_args()
    with loaded_engines(options.collection) as engines:
        depth = {"depth": options.depth} if options.depth else {}
        asyncio.run(evaluate(engines.broker_settings() | depth, options.collection))


async def evaluate(settings, collection):
    queries, judgments = collection.judged_queries(), collection.judgments()
    print_heading(f"{len(queries)} judged queries, depth {settings.get('depth', 'at its default')}")
    rows = []
    async with Broker.from_dict(settings) as broker:
        for name, backends in RANKINGS.items():
            run = {query.id: await ranking(broker, query, backends) for query in queries}
            rows.append((name, f"{ndcg_at_10(run, judgments):.4f}"))
    print_table(("Ranking", "nDCG@10"), rows)


async def ranking(broker, query, backends):
    response = await broker.search(query.text, vector=query.vector, limit=10, backends=backends)
    # trec_eval breaks tied scores by id. Scoring by position keeps the order that a user sees.
    return {hit.id: -float(position) for position, hit in enumerate(whole(response).hits)}


def ndcg_at_10(run, judgments):
    scored = pytrec_eval.RelevanceEvaluator(judgments, {"ndcg_cut.10"}).evaluate(run)
    # A query with no hits counts as zero, where trec_eval would leave it out.
    return mean(scored.get(query_id, {}).get("ndcg_cut_10", 0.0) for query_id in run)


if __name__ == "__main__":
    main()
