"""What each retriever adds to a search, beyond what its framework costs any retriever.

The baseline is the least that the framework allows: its own base class around the same search,
making documents of the hits. Blocking calls are made one at a time.
"""

import argparse
import asyncio
import os

os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"

import haystack
from langchain_core import documents, retrievers
from llama_index.core import schema
from llama_index.core.retrievers import BaseRetriever

from benchmarks import timing
from benchmarks.collection import LAYOUT, Collection
from benchmarks.contenders import TOP, whole
from benchmarks.engines import loaded_engines
from benchmarks.report import print_heading, print_table
from search_broker import Broker
from search_broker.integrations import haystack as for_haystack
from search_broker.integrations import langchain as for_langchain
from search_broker.integrations import llamaindex as for_llamaindex

HEADER = ("At once", "Retriever", "CPU ms", "Baseline", "Added", "p50 ms", "Baseline", "Added")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collection", type=Collection, help=LAYOUT)
    parser.add_argument("--at-once", type=int, nargs="+", default=[1, 16])
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--per-round", type=int, default=200, help="searches in each turn")
    options = parser.parse_args()
    with loaded_engines(options.collection) as engines:
        asyncio.run(compare(engines, options))


async def compare(engines, options):
    queries = options.collection.judged_queries()
    print_heading(f"Top {TOP}; medians of {options.rounds} rounds of {options.per_round} searches")
    settings, rows = engines.broker_settings(), []
    async with Broker.from_dict(settings) as direct, Broker.from_dict(settings) as shared:

        async def bare(text, vector):
            hits = whole(await direct.search(text, limit=TOP, vector=vector)).hits
            return [(hit.id, hit.fields.pop("text"), hit.fields, hit.score) for hit in hits]

        for framework in (langchain, llamaindex, haystack_ai):
            baseline, _, _ = framework(bare, direct)
            _, awaited, blocking = framework(bare, shared)
            _, on_our_loop, _ = framework(bare, direct)
            await baseline(queries[0])  # This loop now owns `direct`.
            for at_once in options.at_once:
                ways = {"async": awaited, "async, own loop": on_our_loop}
                if at_once == 1:
                    ways["blocking"] = as_coroutine(blocking)
                timings = await timing.interleaved(
                    {"baseline": baseline, **ways},
                    queries,
                    at_once=at_once,
                    rounds=options.rounds,
                    per_round=options.per_round,
                )
                for way in ways:
                    name = f"{framework.__name__}, {way}"
                    rows.append((at_once, name, *cells(timings[way], timings["baseline"])))
    print_table(HEADER, rows)


def as_coroutine(blocking):
    async def search(query):
        return blocking(query)

    return search


def langchain(bare, broker):
    class Least(retrievers.BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager, vector):
            raise NotImplementedError

        async def _aget_relevant_documents(self, query, *, run_manager, vector):
            found = await bare(query, vector)
            return [documents.Document(text, id=id, metadata=meta) for id, text, meta, _ in found]

    least = Least()
    ours = for_langchain.BrokerRetriever(broker=broker, k=TOP, on_response=whole)
    calls = (least.ainvoke, ours.ainvoke, ours.invoke)
    return [lambda query, call=call: call(query.text, vector=query.vector) for call in calls]


def llamaindex(bare, broker):
    class Least(BaseRetriever):
        def _retrieve(self, query_bundle):
            raise NotImplementedError

        async def _aretrieve(self, query_bundle):
            found = await bare(query_bundle.query_str, query_bundle.embedding)
            return [
                schema.NodeWithScore(
                    node=schema.TextNode(id_=id, text=text, metadata=meta), score=s
                )
                for id, text, meta, s in found
            ]

    ours = for_llamaindex.BrokerRetriever(broker, similarity_top_k=TOP, on_response=whole)
    return [
        lambda query, call=call: call(schema.QueryBundle(query.text, embedding=query.vector))
        for call in (Least().aretrieve, ours.aretrieve, ours.retrieve)
    ]


def haystack_ai(bare, broker):
    async def least(query, query_embedding):
        found = await bare(query, query_embedding)
        return [haystack.Document(id, text, meta=meta, score=s) for id, text, meta, s in found]

    ours = for_haystack.BrokerRetriever(broker, top_k=TOP)
    calls = (least, ours.run_async, ours.run)
    return [lambda q, call=call: call(q.text, query_embedding=q.vector) for call in calls]


def cells(ours, baseline):
    for mine, theirs in ((ours.cpu_ms, baseline.cpu_ms), (ours.p50_ms, baseline.p50_ms)):
        yield from (f"{mine:.2f}", f"{theirs:.2f}", f"{mine / theirs - 1:+.0%}")


if __name__ == "__main__":
    main()
