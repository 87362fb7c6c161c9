"""From text, with the local embedder: what a search costs, and how long `index` takes."""

import argparse
import asyncio
import json
import os
import resource
import shutil
import subprocess
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import httpx
from fastembed import TextEmbedding
from huggingface_hub import hf_hub_download, snapshot_download
from opensearchpy import AsyncOpenSearch
from qdrant_client import AsyncQdrantClient

from benchmarks import cost, timing
from benchmarks.collection import LAYOUT, Collection
from benchmarks.contenders import POOL_SIZE, TOP, _fuse, _keyword_body, whole
from benchmarks.engines import loaded_engines
from benchmarks.quality import ndcg
from benchmarks.report import print_heading, print_table
from search_broker import Broker
from search_broker_adapters.embedders.local.settings import DEFAULT_MODEL

STOCK_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
STOCK_REPOSITORY = "Qdrant/all-MiniLM-L6-v2-onnx"
DEPTH = 50  # the broker's default
MODELS = {"8-bit": {}, "full": {"full_precision": True}}
# Without the same hits, costs cannot be compared. The 8-bit model swaps a few near ties.
LEAST_SHARED = 0.85


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(required=True)
    search = parts.add_parser("search", help="text to hits, against the plain clients")
    search.set_defaults(run=run_search)
    search.add_argument("collection", type=Collection, help=LAYOUT)
    search.add_argument("--at-once", type=int, nargs="+", default=[1, 16])
    search.add_argument("--runs", type=int, default=1, help="each starts the engines afresh")
    search.add_argument("--rounds", type=int, default=8)
    search.add_argument("--per-round", type=int, default=200, help="searches in each turn")
    search.add_argument("--warm-up", type=int, default=cost.WARM_UP // 2, help="searches by each")
    index = parts.add_parser("index", help="time and nDCG@10, with the embedded backends")
    index.set_defaults(run=run_index)
    index.add_argument("folders", type=Path, nargs="+", help=f"each is {LAYOUT}")
    index.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    index.add_argument("--baseline", type=Path, help="a checkout of another version, to time too")
    index.add_argument("--keep", type=Path, help="a new folder to leave the indexes in")
    options = parser.parse_args()
    options.run(options)


def run_search(options):
    print_heading(
        f"Text to the top {TOP} of {DEPTH} candidates from each engine; medians of "
        f"{options.runs} x {options.rounds} rounds of {options.per_round} searches; "
        "ratios are to plain in the same run"
    )
    runs, model = [], stock_model()
    for _ in range(options.runs):
        with loaded_engines(options.collection) as engines:
            runs.append(asyncio.run(compare(engines, model, options)))
    cost.report(runs, plot=None)


def stock_model():
    with TemporaryDirectory() as folder:
        try:
            snapshot_download(STOCK_REPOSITORY, local_dir=folder)
            return TextEmbedding(STOCK_MODEL, cache_dir=folder, specific_model_path=folder)
        except (OSError, ValueError):
            print(f"{STOCK_REPOSITORY} is out of reach, so fastembed runs the")
            print(f"full-precision ONNX file of {DEFAULT_MODEL}, with its stock settings\n")
        for name in ("onnx/model.onnx", "config.json", "tokenizer.json", "tokenizer_config.json"):
            shutil.copy(hf_hub_download(DEFAULT_MODEL, name), folder)
        return TextEmbedding(STOCK_MODEL, cache_dir=folder, specific_model_path=folder)


async def compare(engines, model, options):
    queries = options.collection.judged_queries()
    contenders = {"plain": plain(engines, model)}
    contenders |= {f"broker, {name}": broker(engines, each) for name, each in MODELS.items()}
    async with AsyncExitStack() as stack:
        searches = {name: await stack.enter_async_context(c) for name, c in contenders.items()}
        for search in searches.values():
            await timing.latencies_ms(search, islice(cycle(queries), options.warm_up), at_once=4)
        await check_agreement(searches, queries[: options.per_round])
        turns = {"rounds": options.rounds, "per_round": options.per_round}
        return {
            at_once: await timing.interleaved(searches, queries, at_once=at_once, **turns)
            for at_once in options.at_once
        }


async def check_agreement(searches, queries):
    found = {
        name: {(query.id, id) for query in queries for id, _ in await search(query)}
        for name, search in searches.items()
    }
    expected = found.pop("plain")
    for name, hits in found.items():
        shared = len(hits & expected) / len(expected)
        print(f"{name}: {shared:.1%} of plain's hits")
        if shared < LEAST_SHARED:
            raise RuntimeError(f"{name} and plain disagree")
    print()


@asynccontextmanager
async def plain(engines, model):
    """The official clients. As in the broker, a thread embeds while OpenSearch is searching."""
    limits = httpx.Limits(max_connections=POOL_SIZE, max_keepalive_connections=POOL_SIZE)
    qdrant = AsyncQdrantClient(
        engines.qdrant.url, port=None, check_compatibility=False, limits=limits
    )

    async def by_meaning(text):
        [vector] = await asyncio.to_thread(list, model.query_embed(text))
        found = await qdrant.query_points(engines.name, query=vector.tolist(), limit=DEPTH)
        return [(point.payload["doc_id"], point.payload) for point in found.points]

    async def by_words(query):
        found = await opensearch.search(index=engines.name, body=_keyword_body(query, DEPTH))
        return [(hit["_id"], hit["_source"]) for hit in found["hits"]["hits"]]

    async def search(query):
        return _fuse(*await asyncio.gather(by_words(query), by_meaning(query.text)))

    async with AsyncOpenSearch(engines.opensearch.url, maxsize=POOL_SIZE) as opensearch:
        try:
            yield search
        finally:
            await qdrant.close()


@asynccontextmanager
async def broker(engines, model):
    """Default settings, but a cached vector expires long before its query comes round again."""
    settings = engines.broker_settings()
    settings["embedders"] = {"minilm": {"type": "local", "cache": {"ttl": "1ms"}} | model}
    settings["backends"]["semantic"]["embedder"] = "minilm"
    async with Broker.from_dict(settings) as instance:
        await instance.prepare()

        async def search(query):
            return [(hit.id, hit.fields) for hit in whole(await instance.search(query.text)).hits]

        yield search


def run_index(options):
    print_heading("`index` from text, as a whole process; then RRF's nDCG@10 from text")
    contenders = {name: (MODELS[name], Path(__file__).parents[1]) for name in options.models}
    if options.baseline:
        contenders["baseline"] = ({}, options.baseline.resolve())
    rows, scores = [], {name: [] for name in contenders}
    with TemporaryDirectory() as scratch:
        for name, (model, checkout) in contenders.items():  # Downloads are off the clock.
            (one := Path(scratch, "one.jsonl")).write_text('{"id": "1", "text": "one"}')
            time_index(one, write_settings(Path(scratch, "warm-up", name), model), checkout)
        for folder in options.folders:
            taken = {}
            for name, (model, checkout) in contenders.items():
                file = write_settings(Path(options.keep or scratch, folder.name, name), model)
                taken[name] = time_index(folder / "corpus.jsonl", file, checkout)
                # This version searches them all, so the baseline's row shows an upgrade.
                scores[name].append(asyncio.run(score(file, Collection(folder))))
            reference, _ = list(taken.values())[-1]
            for name, (seconds, cpu) in taken.items():
                times = f"{seconds:.1f}", f"{cpu:.1f}", f"{reference / seconds:.2f}x"
                rows.append((folder.name, name, *times, f"{scores[name][-1]:.4f}"))
    rows += [("Mean", name, "", "", "", f"{mean(each):.4f}") for name, each in scores.items()]
    print_table(("Collection", "Contender", "Seconds", "CPU seconds", "Quicker", "nDCG@10"), rows)


def write_settings(folder, model):
    backends = {
        "keyword": {"type": "local-keyword", "path": "keyword"},
        "semantic": {"type": "local-vector", "path": "semantic", "embedder": "minilm"},
    }
    settings = {"embedders": {"minilm": {"type": "local"} | model}, "backends": backends}
    folder.mkdir(parents=True)
    (file := folder / "broker.yaml").write_text(json.dumps(settings))
    return file


def time_index(corpus, settings, checkout):
    """Seconds on the clock, and of CPU."""
    command = [sys.executable, "-m", "search_broker", "index", corpus, "-c", settings]
    path = os.pathsep.join(str(checkout / package) for package in ("broker", "adapters"))
    cpu_started, started = children_cpu(), time.perf_counter()
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - started, children_cpu() - cpu_started


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


async def score(settings, collection):
    async with Broker.from_yaml(settings) as instance:
        await instance.prepare()

        async def search(query):
            return whole(await instance.search(query.text, limit=TOP, timeout=30)).hits

        return (await ndcg(search, collection.judged_queries(), collection.judgments())).mean()


if __name__ == "__main__":
    main()
