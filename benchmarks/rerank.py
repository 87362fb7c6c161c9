"""The local reranker through the broker: nDCG@10, and speed beside sentence-transformers.

Each scores every pair once, the two taking turns query by query. The blend reuses the scores.
"""

import argparse
import asyncio
import json
import random
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack, aclosing
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.collection import LAYOUT, Collection
from benchmarks.engines import loaded_engines
from benchmarks.quality import gain, ndcg, top_ten
from benchmarks.report import print_heading, print_table
from search_broker import Broker
from search_broker.plugin import Reranker
from search_broker_adapters.rerankers.local import LocalReranker

RIVAL = "sentence-transformers"
ALONE, BLEND = "local, alone", "local, default blend"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help=f"each is {LAYOUT}")
    parser.add_argument("--queries", type=int, default=100, help="from each collection")
    parser.add_argument("--window", type=int, default=20)
    parser.add_argument("--model", help="a folder, such as `rerank_torch.py export` writes")
    parser.add_argument("--weights", help="which of the model's files to run")
    parser.add_argument("--torch", metavar="PYTHON", help=f"an interpreter that has {RIVAL}")
    options = parser.parse_args()
    print_heading(f"Reranking the best {options.window}, for {options.queries} queries at most")
    scores, speeds = {}, {}
    with ExitStack() as stack:
        rival = None
        if options.torch:
            command = [options.torch, "-I", Path(__file__).with_name("rerank_torch.py"), "score"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            rival = stack.enter_context(subprocess.Popen(command, **pipes))
        for folder in options.folders:
            collection = Collection(folder)
            with loaded_engines(collection) as engines:
                measuring = measure(engines.broker_settings(), collection, rival, options)
                scores[folder.name], speeds[folder.name] = asyncio.run(measuring)
    print_quality(scores)
    print_speed(speeds)


class Recorded(Reranker):
    """Times a reranker, and answers from memory when it is asked again."""

    def __init__(self, score, batch_size, is_embedded):
        self._score, self.batch_size, self.is_embedded = score, batch_size, is_embedded
        self._known, self.pairs, self.seconds = {}, 0, 0.0

    async def score(self, query, texts):
        if (key := (query, *texts)) not in self._known:
            self._known[key], seconds = await self._score(query, texts)
            self.pairs, self.seconds = self.pairs + len(texts), self.seconds + seconds
        return self._known[key]


async def score_locally(local, query, texts):
    started = time.perf_counter()
    return await local.score(query, texts), time.perf_counter() - started


async def score_with(rival, query, texts):
    print(json.dumps([query, list(texts)]), file=rival.stdin, flush=True)
    reply = json.loads(await asyncio.to_thread(rival.stdout.readline))
    await asyncio.sleep(0.2)  # PyTorch's threads spin for a while after their work.
    return reply


async def measure(settings, collection, rival, options):
    """Each ranking's nDCG@10 for each query, and each reranker's pairs a second."""
    judged, judgments = collection.judged_queries(), collection.judgments()
    queries = random.Random(0).sample(judged, min(options.queries, len(judged)))
    given = {key: value for key in ("model", "weights") if (value := getattr(options, key))}
    async with aclosing(LocalReranker(LocalReranker.Settings(type="local", **given))) as local:
        await local.prepare()
        timed = {"local": Recorded(partial(score_locally, local), local.batch_size, True)}
        ours = {"function": timed["local"], "window": options.window}
        rankings = {"rrf": None, ALONE: ours | {"blend": False}, BLEND: ours}
        if rival:
            await score_with(rival, "warm", ["up"])
            timed[RIVAL] = Recorded(partial(score_with, rival), options.window, False)
            rankings[f"{RIVAL}, alone"] = rankings[ALONE] | {"function": timed[RIVAL]}
        scores = defaultdict(list)
        for query in queries:
            for name, rerank in rankings.items():
                async with Broker.from_dict(
                    settings | {"timeout": "2m", "rerank": rerank}
                ) as broker:
                    scores[name].extend(await ndcg(partial(top_ten, broker), [query], judgments))
    speeds = {name: each.pairs / each.seconds for name, each in timed.items()}
    return {name: np.array(each) for name, each in scores.items()}, speeds


def print_quality(scores):
    rows = []
    for name in next(iter(scores.values())):
        means = [each[name].mean() for each in scores.values()]
        over = gain([each[name] - each[ALONE] for each in scores.values()])
        figures = (f"{value:.4f}" for value in (*means, np.mean(means)))
        rows.append((name, *figures, "" if name == ALONE else over))
    print_table(("nDCG@10", *scores, "Mean", "Gain over the model alone (95% interval)"), rows)


def print_speed(speeds):
    names = next(iter(speeds.values()))
    rows = [(name, *(f"{each[name]:.1f}" for each in speeds.values())) for name in names]
    if RIVAL in names:
        rows.append(("Ratio", *(f"{each['local'] / each[RIVAL]:.2f}" for each in speeds.values())))
    print()
    print_table(("Pairs a second", *speeds), rows)


if __name__ == "__main__":
    main()
