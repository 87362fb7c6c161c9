"""Stand-ins for servers that do not run here. Each stands in front of a real OpenSearch, which
does the storing, filtering and keyword ranking, and imitates only what differs.
"""

import json
import math
import time

import httpx

from tests.support.stub import Stub, reply


class Refusal(Exception):
    pass


class Front(Stub):
    def __init__(self, url):
        super().__init__(self._respond)
        self._engine = httpx.AsyncClient(base_url=url, timeout=60)

    async def __aexit__(self, *exc_info):
        await super().__aexit__(*exc_info)
        await self._engine.aclose()

    async def forward(self, request, body=None):
        content = request.body if body is None else json.dumps(body)
        headers = {"content-type": "application/json"}
        answer = await self._engine.request(
            request.method, request.path, params=request.query, content=content, headers=headers
        )
        is_json = "json" in answer.headers["content-type"]
        return answer.json() if is_json else answer.text, answer.status_code

    async def _respond(self, request):
        try:
            return reply(*await self.answer(request))
        except Refusal as refusal:
            cause = {"type": "illegal_argument_exception", "reason": str(refusal)}
            return reply({"error": {"root_cause": [cause], **cause}, "status": 400}, 400)


class VectorFront(Front):
    """`vectors` has the mappings to show. The real index holds those fields as plain floats.

    As on both engines, a `knn` clause picks its k from what its own `filter` keeps, and any other
    filter applies afterwards. Cosine similarity scores (1 + cosine) / 2.
    """

    def __init__(self, url, **vectors):
        super().__init__(url)
        self.vectors = vectors

    async def answer(self, request):
        is_search = request.path.endswith("/_search")
        body = await self.translated(request, request.json) if is_search else None
        answer, status = await self.forward(request, body)
        if request.path.endswith("/_mapping") and request.method == "GET" and status == 200:
            for index in answer.values():
                index["mappings"].setdefault("properties", {}).update(self.vectors)
        return answer, status

    async def translated(self, request, node):
        if isinstance(node, list):
            return [await self.translated(request, item) for item in node]
        if not isinstance(node, dict):
            return node
        if "knn" in node:
            return await self._neighbours(request, *self.parse_knn(node["knn"]))
        return {key: await self.translated(request, value) for key, value in node.items()}

    async def _neighbours(self, request, path, vector, k, filter):
        body = {"query": {"bool": {"filter": filter or []}}, "size": 10_000}
        hits = (await self.forward(request, body))[0]["hits"]["hits"]
        scores = {hit["_id"]: (1 + cosine(vector, hit["_source"][path])) / 2 for hit in hits}
        best = sorted(scores, key=scores.get, reverse=True)[:k]
        each = [{"filter": {"ids": {"values": [id]}}, "boost": scores[id]} for id in best]
        return {"bool": {"should": [{"match_none": {}}, *({"constant_score": c} for c in each)]}}


class Elasticsearch(VectorFront):
    """From elastic/elasticsearch: KnnVectorQueryBuilder.java, and query-dsl-knn-query.md and
    dense-vector.md in its reference. Like 9.2, it returns a vector only if `fields` names it.
    """

    @staticmethod
    def mapping(**options):
        graph = {"type": "int8_hnsw", "m": 16, "ef_construction": 100}
        usual = {"dims": 2, "index": True, "similarity": "cosine", "index_options": graph}
        return {"type": "dense_vector", **usual, **options}

    async def answer(self, request):
        if not request.path.endswith("/_search"):
            return await super().answer(request)
        if b"max_analyzer_offset" in request.body:
            raise Refusal("[highlight] unknown field [max_analyzer_offset]")
        answer, status = await super().answer(request)
        for hit in answer.get("hits", {}).get("hits", ()):
            for path in self.vectors:
                vector = hit.get("_source", {}).pop(path, None)
                if path in request.json.get("fields", ()):
                    hit["fields"] = {path: vector}
        return answer, status

    async def translated(self, request, node):
        if isinstance(node, dict):
            if "max_analyzed_offset" in node:
                node["max_analyzer_offset"] = node.pop("max_analyzed_offset")
            for path, text in node.get("match", {}).items():
                if path in self.vectors:  # It finds neighbours, and takes no filter.
                    return await self._neighbours(request, path, embedded(text), 10, None)
        return await super().translated(request, node)

    def parse_knn(self, knn):
        known = {"field", "query_vector", "query_vector_builder", "k", "num_candidates", "filter"}
        for key in knn.keys() - known:
            raise Refusal(f"[knn] unknown field [{key}]")
        if knn["field"] not in self.vectors:
            raise Refusal("[knn] queries are only supported on [dense_vector] fields")
        builder = knn.get("query_vector_builder")
        vector = builder and embedded(builder["text_embedding"]["model_text"])
        return knn["field"], vector or knn["query_vector"], knn.get("k", 10), knn.get("filter")


class OpenSearchKnn(VectorFront):
    """From opensearch-project/k-NN: KNNQueryBuilder.java and SpaceType.java."""

    @staticmethod
    def mapping(engine="lucene", space_type="cosinesimil"):
        method = {"engine": engine, "space_type": space_type, "name": "hnsw", "parameters": {}}
        return {"type": "knn_vector", "dimension": 2, "method": method}

    def parse_knn(self, knn):
        [(path, options)] = knn.items()
        if "filter" in options and self.vectors[path]["method"]["engine"] == "nmslib":
            raise Refusal("Engine [NMSLIB] does not support filters")
        return path, options["vector"], options["k"], options.get("filter")


class Serverless(Front):
    """Amazon OpenSearch Serverless, from the replies that its users report: opensearch-py#646
    (`_refresh`), opensearch-java#1112 (`_delete_by_query`) and opensearch-hadoop#691 (scroll).

    It counts no shards, and a write becomes searchable only after a while.
    """

    _written_at = 0

    async def answer(self, request):
        if request.path.endswith(("/_refresh", "/_delete_by_query", "/scroll")):
            return "", 404
        request.query.pop("scroll", None)
        index = request.path.split("/")[1]
        if request.path.endswith("/_bulk"):
            await self._engine.put(f"/{index}/_settings", json={"refresh_interval": -1})
            self._written_at = math.inf
        elif time.monotonic() > self._written_at + 0.2:
            await self._engine.post(f"/{index}/_refresh")
        answer, status = await self.forward(request)
        self._written_at = min(self._written_at, time.monotonic())
        if "_shards" in answer:
            answer["_shards"] = {"total": 0, "successful": 0, "skipped": 0, "failed": 0}
        return answer, status


def cosine(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True)) / math.hypot(*a) / math.hypot(*b)


def embedded(text):
    """The vector of every text."""
    return [1.0, 0.0]
