"""What each retriever adds to a search, beyond what its framework costs any retriever.

The baseline is the least that the framework allows: its own base class around the same search,
making documents of the hits. Blocking calls are made one at a time.
"""

import gc
import os

os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"

import haystack
from langchain_core import documents, retrievers
from llama_index.core import schema
from llama_index.core.retrievers import BaseRetriever

from benchmarks import timing
from benchmarks.contenders import whole
from benchmarks.report import print_table
from benchmarks.wide.sizes import HITS, USUAL
from search_broker import Broker
from search_broker.integrations import haystack as for_haystack
from search_broker.integrations import langchain as for_langchain
from search_broker.integrations import llamaindex as for_llamaindex

CASES = {1: ("own loop", "background loop", "blocking"), 16: ("own loop", "background loop")}


async def run(bench):
    gc.freeze()  # so that no collection walks three frameworks' modules
    label, *sizes = HITS
    usual, large = [await _added(bench, size) for size in sizes]
    print(f"\nThe CPU that a retriever adds to its framework's least, at {label}\n")
    rows = [
        (each.__name__, *(f"{usual[each][c]:+.0%} → {large[each][c]:+.0%}" for c in usual[each]))
        for each in usual
    ]
    print_table(("Framework", *usual[langchain]), rows)


async def _added(bench, size):
    settings, queries, added = bench.settings(size), bench.queries(size), {}
    async with Broker.from_dict(settings) as direct, Broker.from_dict(settings) as shared:

        async def bare(text, vector):
            hits = whole(await direct.search(text, limit=size.limit, vector=vector)).hits
            return [(hit.id, hit.fields.pop("text"), hit.fields, hit.score) for hit in hits]

        for framework in (langchain, llamaindex, haystack_ai):
            least, own, _ = framework(bare, direct, size.limit)
            _, awaited, blocking = framework(bare, shared, size.limit)
            await least(queries[0])  # This loop now owns `direct`.
            ways = dict(zip(CASES[1], (own, awaited, as_coroutine(blocking)), strict=True))
            for at_once, names in CASES.items():
                timings = await timing.interleaved(
                    {"least": least} | {name: ways[name] for name in names},
                    queries,
                    at_once=at_once,
                    rounds=bench.rounds * (4 if size is USUAL else 1),
                    per_round=max(2 * at_once, 300 // size.limit),
                )
                for name in names:
                    share = timings[name].cpu_ms / timings["least"].cpu_ms - 1
                    added.setdefault(framework, {})[f"{name}, {at_once} at once"] = share
    return added


def as_coroutine(blocking):
    async def search(query):
        return blocking(query)

    return search


def langchain(bare, broker, limit):
    class Least(retrievers.BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager, vector):
            raise NotImplementedError

        async def _aget_relevant_documents(self, query, *, run_manager, vector):
            found = await bare(query, vector)
            return [documents.Document(text, id=id, metadata=meta) for id, text, meta, _ in found]

    least = Least()
    ours = for_langchain.BrokerRetriever(broker=broker, k=limit, on_response=whole)
    calls = (least.ainvoke, ours.ainvoke, ours.invoke)
    return [lambda query, call=call: call(query.text, vector=query.vector) for call in calls]


def llamaindex(bare, broker, limit):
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

    ours = for_llamaindex.BrokerRetriever(broker, similarity_top_k=limit, on_response=whole)
    return [
        lambda query, call=call: call(schema.QueryBundle(query.text, embedding=query.vector))
        for call in (Least().aretrieve, ours.aretrieve, ours.retrieve)
    ]


def haystack_ai(bare, broker, limit):
    async def least(query, query_embedding):
        found = await bare(query, query_embedding)
        return [haystack.Document(id, text, meta=meta, score=s) for id, text, meta, s in found]

    ours = for_haystack.BrokerRetriever(broker, top_k=limit)
    calls = (least, ours.run_async, ours.run)
    return [lambda q, call=call: call(q.text, query_embedding=q.vector) for call in calls]
