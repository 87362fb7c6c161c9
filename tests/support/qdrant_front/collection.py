"""A collection is one Edge shard. Methods take a validated body and return the reply's `result`."""

import shutil
import tempfile

import qdrant_edge as edge
from qdrant_edge import UpdateOperation

from tests.support.qdrant_front import strict_mode, translate
from tests.support.qdrant_front.refusal import Refusal, unsupported
from tests.support.qdrant_front.translate import listed, point_json, present


class Collection:
    def __init__(self, storage, body):
        vectors = body.get("vectors") or {}
        self._dense = {"": vectors} if "distance" in vectors else vectors
        self._sparse = body.get("sparse_vectors") or {}
        self._params = {"vectors": vectors, "sparse_vectors": body.get("sparse_vectors")}
        self._metadata = present(body.get("metadata"))
        self._strict_mode = present(body.get("strict_mode_config"))
        self._index_types = {}
        self._folder = tempfile.mkdtemp(dir=storage)
        config = translate.config(self._dense, self._sparse)
        self._shard = edge.EdgeShard.create(self._folder, config)

    def destroy(self):
        self._shard.close()
        shutil.rmtree(self._folder)

    def info(self):
        shard = self._shard.info()
        config = {
            "params": present(self._params),
            "hnsw_config": {"m": 16, "ef_construct": 100, "full_scan_threshold": 10_000},
            "optimizer_config": {"default_segment_number": 0, "flush_interval_sec": 5},
            "strict_mode_config": self._strict_mode or None,
            "metadata": self._metadata or None,
        }
        return {
            "status": "green",
            "optimizer_status": "ok",
            "points_count": shard.points_count,
            "indexed_vectors_count": shard.indexed_vectors_count,
            "segments_count": shard.segments_count,
            "config": present(config),
            "payload_schema": {
                field: {"data_type": kind, "points": shard.payload_schema[field].points}
                for field, kind in self._index_types.items()
            },
        }

    def reconfigure(self, body):
        self._metadata = present(self._metadata | (body.get("metadata") or {}))
        self._strict_mode |= present(body.get("strict_mode_config"))
        return True

    def create_index(self, body):
        field, schema = body["field_name"], body.get("field_schema")
        if schema is None:
            raise Refusal(400, "Bad request: Can't auto-detect field type, specify `field_schema`")
        kind = schema["type"] if isinstance(schema, dict) else schema
        schema_type = getattr(edge.PayloadSchemaType, kind.title())
        result = self._apply(UpdateOperation.create_field_index(field, schema_type))
        self._index_types[field] = kind
        return result

    def create_vector(self, body, vector):
        if dense := body.get("dense"):
            distance = getattr(edge.Distance, dense["distance"])
            operation = UpdateOperation.create_dense_vector(vector, dense["size"], distance)
            self._params["vectors"] = self._dense = self._dense | {vector: dense}
        else:
            modifier = edge.Modifier.Idf if body["sparse"].get("modifier") == "idf" else None
            operation = UpdateOperation.create_sparse_vector(vector, modifier)
            self._params["sparse_vectors"] = self._sparse = self._sparse | {vector: body["sparse"]}
        return self._apply(operation)

    def upsert(self, body):
        rows = _batch_rows(body["batch"]) if "batch" in body else body["points"]
        points = [
            edge.Point(row["id"], translate.stored_vectors(row["vector"]), row.get("payload"))
            for row in rows
        ]
        condition = translate.filter_(body.get("update_filter"))
        return self._apply(UpdateOperation.upsert_points(points, condition))

    def delete_points(self, body):
        return self._apply_to_selection("delete_points", body)

    def set_payload(self, body):
        return self._apply_to_selection("set_payload", body, body["payload"], body.get("key"))

    def overwrite_payload(self, body):
        return self._apply_to_selection("overwrite_payload", body, body["payload"], body.get("key"))

    def retrieve(self, body):
        records = self._shard.retrieve(body["ids"], **_projection(body, with_payload=True))
        return [point_json(record) for record in records]

    def scroll(self, body):
        request = edge.ScrollRequest(
            offset=body.get("offset"),
            limit=self._limit(body),
            filter=self._filter(body),
            **_projection(body, with_payload=True),
        )
        records, next_offset = self._shard.scroll(request)
        return {"points": [point_json(each) for each in records], "next_page_offset": next_offset}

    def count(self, body):
        return {"count": self._shard.count(edge.CountRequest(filter=self._filter(body)))}

    def query(self, body):
        return {"points": [point_json(point) for point in self._rank(body, self._limit(body))]}

    def query_batch(self, body):
        return [self.query(search) for search in body["searches"]]

    def query_groups(self, body):
        """Edge cannot group, so rank every point and deal them out, best first."""
        key, size, limit = body["group_by"], body.get("group_size") or 3, self._limit(body)
        if "[" in key or '"' in key:
            raise unsupported("brackets or quotes in group_by")
        if self._needs_indexes("retrieve"):
            strict_mode.require_index(key, ("keyword", "integer", "uuid"), self._index_types)
        everything = max(self._shard.info().points_count, 1)
        keyed = self._rank(body | {"with_payload": [key], "with_vector": False}, everything)
        members = {}
        for point in keyed:
            for value in _group_values(point.payload, key.split(".")):
                if value in members or len(members) < limit:
                    members.setdefault(value, []).append(point)
        return {
            "groups": [
                {"id": value, "hits": [self._with_projection(hit, body) for hit in hits[:size]]}
                for value, hits in members.items()
            ]
        }

    def _with_projection(self, point, body):
        [record] = self._shard.retrieve([point.id], **_projection(body, with_payload=False))
        return point_json(record) | {"version": point.version, "score": point.score}

    def _rank(self, body, limit):
        using = body.get("using") or ""
        if body.get("query") is not None and using not in self._dense | self._sparse:
            raise Refusal(400, f"Wrong input: Not existing vector name error: {using}")
        request = edge.QueryRequest(
            limit,
            offset=body.get("offset"),
            query=translate.query(body.get("query"), using),
            filter=self._filter(body),
            score_threshold=body.get("score_threshold"),
            params=translate.search_params(body.get("params")),
            **_projection(body, with_payload=False),
        )
        return self._shard.query(request)

    def _limit(self, body):
        limit, most = body.get("limit") or 10, self._strict_mode.get("max_query_limit")
        if self._strict_mode.get("enabled") and most and limit > most:
            raise Refusal(400, f'Bad request: Limit exceeded {limit} > {most} for "limit"')
        return limit

    def _filter(self, body, purpose="retrieve"):
        if self._needs_indexes(purpose):
            strict_mode.require_indexes(body.get("filter"), self._index_types)
        return translate.filter_(body.get("filter"))

    def _needs_indexes(self, purpose):
        allows_unindexed = self._strict_mode.get(f"unindexed_filtering_{purpose}", True)
        return self._strict_mode.get("enabled") and not allows_unindexed

    def _apply_to_selection(self, operation, body, *arguments):
        """Edge has each of these operations twice: by ids, and by filter."""
        if body.get("points") is not None:
            return self._apply(getattr(UpdateOperation, operation)(body["points"], *arguments))
        if body.get("filter") is None:
            raise Refusal(400, "Bad request: Either a list of point ids or a filter is needed")
        by_filter = getattr(UpdateOperation, f"{operation}_by_filter")
        return self._apply(by_filter(self._filter(body, "update"), *arguments))

    def _apply(self, operation):
        self._shard.update(operation)
        return {"operation_id": 0, "status": "completed"}


def _projection(body, *, with_payload):
    body = present(body)
    return {
        "with_payload": translate.payload_selector(body.get("with_payload", with_payload)),
        "with_vector": body.get("with_vector", False),
    }


def _batch_rows(batch):
    ids, vectors = batch["ids"], batch["vectors"]
    if isinstance(vectors, dict):  # a column for each name
        rows = zip(*vectors.values(), strict=True)
        vectors = [dict(zip(vectors, row, strict=True)) for row in rows]
    payloads = batch.get("payloads") or [None] * len(ids)
    return [
        {"id": point_id, "vector": vector, "payload": payload}
        for point_id, vector, payload in zip(ids, vectors, payloads, strict=True)
    ]


def _group_values(payload, path):
    """A point joins a group for each string or integer at the path, and none if it has none."""
    for step in path:
        payload = payload.get(step) if isinstance(payload, dict) else None
    return dict.fromkeys(value for value in listed(payload) if type(value) in (str, int))
