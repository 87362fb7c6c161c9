"""The frameworks beside the plain clients and the broker: for speed, and when an engine fails.

Needs the `frameworks` dependency group.
"""

import asyncio
import gc
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack
from functools import partial
from importlib.metadata import version
from statistics import mean

from benchmarks import arguments, contenders, timing
from benchmarks.cost import HEADER, cells
from benchmarks.engines import loaded_engines
from benchmarks.frameworks import faults, with_haystack, with_langchain, with_llamaindex
from benchmarks.frameworks.stores import written_by
from benchmarks.report import print_heading, print_table

SEARCHERS = {
    with_langchain: {f"LangChain {version('langchain-classic')}": with_langchain.searcher},
    with_llamaindex: {f"LlamaIndex {version('llama-index-core')}": with_llamaindex.searcher},
    with_haystack: {
        f"Haystack {version('haystack-ai')} MultiRetriever": with_haystack.searcher,
        f"Haystack {version('haystack-ai')} pipeline": with_haystack.pipeline_searcher,
    },
}
# Not all of them, since the frameworks score title and text as one field.
LEAST_SHARED_HITS = 0.7
QUERIES_TO_CHECK = 30


def main():
    parser = arguments.parser(
        __doc__, depth=50, at_once=[1, 16], rounds=5, per_round=64, warm_up=1500
    )
    options = parser.parse_args()
    with loaded_engines(options.collection) as engines, ExitStack() as stack:
        stores = {
            framework: stack.enter_context(written_by(framework, engines, options.collection))
            for framework in SEARCHERS
        }
        asyncio.run(compare(engines, stores, options))


async def compare(engines, stores, options):
    # LangChain's Qdrant store blocks, so it needs a thread for each search in flight.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(contenders.POOL_SIZE))
    depth, queries = options.depth, options.collection.judged_queries()
    vectors = {query.text: query.vector for query in queries}

    def entrants(broker, tolerant):
        given = {"depth": depth, "vectors": vectors, "tolerant": tolerant}
        return {
            "plain": (engines, partial(contenders.plain, depth=depth)),
            **{
                name: (stores[framework], partial(searcher, **given))
                for framework, searchers in SEARCHERS.items()
                for name, searcher in searchers.items()
            },
            "broker": (engines, partial(broker, depth=depth)),
        }

    print_heading(
        f"Top {contenders.TOP} of {depth} candidates from each engine; medians of "
        f"{options.rounds} rounds of {options.per_round} searches; ratios are to plain"
    )
    async with contenders.floor(engines, depth) as search:
        await timing.warm_up(search, queries, options.warm_up)
    await compare_speed(entrants(contenders.broker, tolerant=False), queries, options)
    await faults.compare(entrants(faults.broker, tolerant=True), queries[0])


async def compare_speed(entrants, queries, options):
    async with AsyncExitStack() as stack:
        searches = {
            name: await stack.enter_async_context(searcher(engines))
            for name, (engines, searcher) in entrants.items()
        }
        shared = await shared_hits(searches, queries[:QUERIES_TO_CHECK])
        gc.freeze()  # so that nobody's collections walk three frameworks' modules
        rows = []
        for at_once in options.at_once:
            timings = await timing.interleaved(
                searches,
                queries,
                at_once=at_once,
                rounds=options.rounds,
                per_round=options.per_round,
            )
            rows += [
                (at_once, name, *cells([(timings[name], timings["plain"])]), f"{shared[name]:.0%}")
                for name in searches
            ]
    print_table((*HEADER, "Same hits"), rows)


async def shared_hits(searches, queries):
    """The share of plain's hits that each returns. Too few would mean that it is set up wrong."""
    found = {
        name: [{id for id, _ in await search(query)} for query in queries]
        for name, search in searches.items()
    }
    shares = {
        name: mean(len(a & b) / len(b) for a, b in zip(ids, found["plain"], strict=True))
        for name, ids in found.items()
    }
    if min(shares.values()) < LEAST_SHARED_HITS:
        raise RuntimeError(f"Too few hits are the same as plain's: {shares}")
    return shares
