"""nDCG@10 through the broker: each backend alone, each fusion, feedback and reranking."""

import asyncio
from functools import partial
from statistics import mean

import numpy as np
import pytrec_eval

from benchmarks import arguments
from benchmarks.contenders import whole
from benchmarks.engines import loaded_engines
from benchmarks.report import print_heading, print_table
from search_broker import Broker
from search_broker.model.fusing import METHODS

BLENDS = {"rrf + reranker alone": {"blend": False}, "rrf + reranker, blended": {}}


def main():
    parser = arguments.parser(__doc__, collections="+", depth=50, queries=None)
    parser.add_argument("--rerank", metavar="MODEL", help="a local reranker's name or folder")
    options, scores = parser.parse_args(), {}
    for collection in options.collections:
        with loaded_engines(collection) as engines:
            settings = engines.broker_settings() | {"timeout": "60s", "depth": options.depth}
            evaluating = evaluate(settings, collection, options.rerank, options.queries)
            scores[collection.name] = asyncio.run(evaluating)
    print_heading(f"nDCG@10, depth {options.depth}")
    print_scores(scores)


async def evaluate(settings, collection, reranker=None, count=None):
    """Each ranking's nDCG@10 for every query."""
    queries, judgments = collection.judged_queries()[:count], collection.judgments()
    async with Broker.from_dict(settings) as broker:
        fused = partial(top_ten, broker)
        searches = {name: partial(fused, backends=[name]) for name in settings["backends"]}
        for suffix, feedback in (("", False), (" + feedback", True)):
            for method in METHODS:
                searches[method + suffix] = partial(
                    fused, fusion={"method": method}, feedback=feedback
                )
        scores = {name: await ndcg(search, queries, judgments) for name, search in searches.items()}
    for name, blend in BLENDS.items() if reranker else ():
        rerank = {"type": "local", "model": reranker} | blend
        async with Broker.from_dict(settings | {"rerank": rerank}) as broker:
            scores[name] = await ndcg(partial(top_ten, broker), queries, judgments)
    return scores


async def top_ten(broker, query, **options):
    return whole(await broker.search(query.text, vector=query.vector, limit=10, **options)).hits


async def ndcg(search, queries, judgments):
    # trec_eval breaks tied scores by id. Scoring by position keeps the order that a user sees.
    run = {
        query.id: {hit.id: -float(position) for position, hit in enumerate(await search(query))}
        for query in queries
    }
    scored = pytrec_eval.RelevanceEvaluator(judgments, {"ndcg_cut.10"}).evaluate(run)
    # A query with no hits counts as zero, where trec_eval would leave it out.
    return np.array([scored.get(query_id, {}).get("ndcg_cut_10", 0.0) for query_id in run])


def gain(differences):
    """The mean over collections of per-query differences, with a paired bootstrap's interval."""
    random = np.random.default_rng(0)
    resampled = [random.choice(each, (10_000, len(each))).mean(axis=1) for each in differences]
    low, high = np.percentile(np.mean(resampled, axis=0), [2.5, 97.5])
    return f"{mean(each.mean() for each in differences):+.4f} ({low:+.4f} to {high:+.4f})"


def print_scores(scores):
    rows = []
    for name in next(iter(scores.values())):
        means = [each[name].mean() for each in scores.values()]
        over_rrf = gain([each[name] - each["rrf"] for each in scores.values()])
        figures = (f"{value:.4f}" for value in (*means, mean(means)))
        rows.append((name, *figures, "" if name == "rrf" else over_rrf))
    print_table(("Ranking", *scores, "Mean", "Gain over rrf (95% interval)"), rows)
