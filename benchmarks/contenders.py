"""Three ways to do one hybrid search.

Each is a context manager that yields `search(query)`, which fuses `depth` candidates from each
engine and returns the best ten as (id, fields).
"""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
import httpx
import msgspec
from opensearchpy import AsyncOpenSearch
from qdrant_client import AsyncQdrantClient

from search_broker import Broker

TOP = 10
RRF_K = 60
POOL_SIZE = 128  # more than any run has in flight, so nobody queues or reconnects


@asynccontextmanager
async def plain(engines, depth):
    """Both official clients, `gather` and a dict: the code that the broker replaces."""
    keyword = AsyncOpenSearch(engines.opensearch.url, maxsize=POOL_SIZE)
    semantic = AsyncQdrantClient(
        engines.qdrant.url,
        port=None,
        check_compatibility=False,
        # Left alone, the client turns keep-alive off for localhost.
        limits=httpx.Limits(max_connections=POOL_SIZE, max_keepalive_connections=POOL_SIZE),
    )

    async def search(query):
        by_words, by_vector = await asyncio.gather(
            keyword.search(index=engines.name, body=_keyword_body(query, depth)),
            semantic.query_points(engines.name, query=query.vector, limit=depth),
        )
        return _fuse(
            [(hit["_id"], hit["_source"]) for hit in by_words["hits"]["hits"]],
            [(point.payload["doc_id"], point.payload) for point in by_vector.points],
        )

    try:
        yield search
    finally:
        await keyword.close()
        await semantic.close()


@asynccontextmanager
async def floor(engines, depth):
    """The same requests on bare aiohttp and msgspec, with no deadline or failure handling."""
    keyword_url = f"{engines.opensearch.url}/{engines.name}/_search"
    semantic_url = f"{engines.qdrant.url}/collections/{engines.name}/points/query"
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=2 * POOL_SIZE),
        headers={"content-type": "application/json", "accept-encoding": "identity"},
    )

    async def post(url, body):
        async with session.post(url, data=msgspec.json.encode(body)) as response:
            return msgspec.json.decode(await response.read())

    async def search(query):
        by_words, by_vector = await asyncio.gather(
            post(keyword_url, _keyword_body(query, depth) | {"track_total_hits": False}),
            post(semantic_url, {"query": query.vector, "limit": depth, "with_payload": True}),
        )
        payloads = [point["payload"] for point in by_vector["result"]["points"]]
        return _fuse(
            [(hit["_id"], hit["_source"]) for hit in by_words["hits"]["hits"]],
            [(payload["doc_id"], payload) for payload in payloads],
        )

    async with session:
        yield search


@asynccontextmanager
async def broker(engines, depth):
    """The broker with default settings."""
    async with Broker.from_dict({"depth": depth} | engines.broker_settings()) as instance:

        async def search(query):
            response = whole(await instance.search(query.text, vector=query.vector))
            return [(hit.id, hit.fields) for hit in response.hits]

        yield search


def whole(response):
    """A degraded answer is cheaper and worse than a whole one, so it must not be measured."""
    if response.degraded:
        raise RuntimeError(
            f"The broker's answer was degraded: {response.backends | response.stages}"
        )
    return response


def _keyword_body(query, depth):
    match = {"query": query.text, "fields": ["title", "text"], "tie_breaker": 0.5}
    return {"size": depth, "query": {"multi_match": match}}


def _fuse(*rankings):
    scores, fields = {}, {}
    for ranking in rankings:
        for rank, (doc_id, document) in enumerate(ranking, start=1):
            scores[doc_id] = scores.get(doc_id, 0) + 1 / (RRF_K + rank)
            fields.setdefault(doc_id, document)
    best = sorted(scores, key=scores.get, reverse=True)[:TOP]
    return [(doc_id, fields[doc_id]) for doc_id in best]
