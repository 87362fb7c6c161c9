"""nDCG@10 and latency of each text engine with default settings, alone and with `local-vector`."""

import asyncio
from contextlib import asynccontextmanager
from statistics import median

import pymongo

from benchmarks import arguments, timing
from benchmarks.engines import vector_index
from benchmarks.quality import ndcg
from benchmarks.report import print_heading, print_table
from search_broker import Broker
from tests.support import meilisearch as meili
from tests.support.mongodb import private_mongodb
from tests.support.postgres import private_postgres
from tests.support.process import scratch_folder
from tests.support.solr import new_core, private_solr

HEADER = ("Engine", "nDCG@10", "Median ms", "Fused: nDCG@10", "Median ms")


@asynccontextmanager
async def postgres(documents):
    with private_postgres() as url:
        backend = {"type": "postgres", "url": url, "table": "docs"}
        async with Broker.from_dict({"backends": {"text": backend}}) as broker:
            await broker.upsert(documents)
        yield backend


@asynccontextmanager
async def solr(documents):
    with private_solr() as (server, home):
        new_core(f"{server.url}/solr", home, "docs", documents)
        yield {"type": "solr", "url": f"{server.url}/solr", "collection": "docs"}


@asynccontextmanager
async def meilisearch(documents):
    with meili.private_meilisearch() as server:
        meili.fill(server.url, "docs", documents, searchableAttributes=["title", "text"])
        yield {"type": "meilisearch", "url": server.url, "index": "docs"}


@asynccontextmanager
async def mongodb(documents):
    with private_mongodb() as url, pymongo.MongoClient(url) as client:
        client.app.docs.insert_many({"_id": each["id"], **each} for each in documents)
        client.app.docs.create_index([("title", "text"), ("text", "text")])
        yield {"type": "mongodb", "url": url, "database": "app", "collection": "docs"}


ENGINES = {each.__name__: each for each in (postgres, solr, meilisearch, mongodb)}


def main():
    parser = arguments.parser(__doc__, queries=None)
    parser.add_argument("--only", nargs="+", choices=ENGINES, default=ENGINES)
    with scratch_folder("benchmark") as folder:
        asyncio.run(compare(parser.parse_args(), folder))


async def compare(options, folder):
    rows = options.collection.documents()
    vectors = await vector_index(folder / "vectors", rows)
    documents = [{"id": fields.pop("doc_id"), **fields} for fields, _ in rows]
    table = [("local-vector", *await cells({"vectors": vectors}, options), "", "")]
    for name in options.only:
        async with ENGINES[name](documents) as text:
            alone = await cells({"text": text}, options)
            table.append((name, *alone, *await cells({"text": text, "vectors": vectors}, options)))
    print_heading("Top 10 of 50, vector given, one search at a time")
    print_table(HEADER, table)


async def cells(backends, options):
    """Scoring goes first, and so warms the engine."""
    queries = options.collection.judged_queries()[: options.queries]
    async with Broker.from_dict({"timeout": "60s", "backends": backends}) as broker:

        async def search(query):
            response = await broker.search(query.text, vector=query.vector)
            # Meilisearch reads only the start of a long query, and its list is then partial.
            if any(each.status not in ("ok", "partial") for each in response.backends.values()):
                raise RuntimeError(f"A backend gave no list: {response.backends}")
            return response.hits

        scores = await ndcg(search, queries, options.collection.judgments())
        return (
            f"{scores.mean():.4f}",
            f"{median(await timing.latencies_ms(search, queries, 1)):.1f}",
        )
