"""Between the REST API's JSON and Edge's typed objects."""

import numpy as np
import qdrant_edge as edge

from tests.support.qdrant_front.refusal import Refusal, unsupported

CLAUSES = ("must", "should", "must_not")
MATCHES = {
    "value": edge.MatchValue,
    "any": edge.MatchAny,
    "except": edge.MatchExcept,
    "text": edge.MatchText,
    "text_any": edge.MatchTextAny,
    "phrase": edge.MatchPhrase,
}

_default_bm25 = edge.Bm25()


def present(mapping):
    """To Qdrant, a null is the same as an absent key."""
    return {key: value for key, value in (mapping or {}).items() if value is not None}


def listed(value):
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def config(dense, sparse):
    return edge.EdgeConfig(
        vectors={
            name: edge.EdgeVectorParams(params["size"], getattr(edge.Distance, params["distance"]))
            for name, params in dense.items()
        },
        sparse_vectors={
            name: edge.EdgeSparseVectorParams(
                modifier=edge.Modifier.Idf if params.get("modifier") == "idf" else None
            )
            for name, params in sparse.items()
        },
    )


def stored_vectors(value):
    named = value if isinstance(value, dict) and not _is_document(value) else {"": value}
    return {name: _vector(each, edge.Bm25.embed_document) for name, each in named.items()}


def query(value, using):
    if value is None:
        return None
    if isinstance(value, dict):
        value = value.get("nearest", value)
    return edge.Query.Nearest(_vector(value, edge.Bm25.embed_query), using=using)


def _vector(value, embed):
    if isinstance(value, list):
        return value
    if isinstance(value, dict) and "indices" in value:
        return edge.SparseVector(**value)
    if not _is_document(value):
        raise unsupported(f"the query {value!r}")
    if value["model"].lower() not in ("qdrant/bm25", "bm25"):
        raise Refusal(500, "Service internal error: InferenceService URL not configured")
    options = present(value.get("options"))
    model = edge.Bm25(edge.Bm25Config(**options)) if options else _default_bm25
    return embed(model, value["text"])


def _is_document(value):
    return isinstance(value, dict) and isinstance(value.get("model"), str)


def search_params(params):
    known = ("hnsw_ef", "exact", "indexed_only")  # the others tune indexes that are never built
    return edge.SearchParams(**{k: v for k, v in present(params).items() if k in known})


def payload_selector(value):
    match value:
        case {"include": keys}:
            return edge.PayloadSelector.Include(keys)
        case {"exclude": keys}:
            return edge.PayloadSelector.Exclude(keys)
    return value


def filter_(node):
    if node is None:
        return None
    node = present(node)
    clauses = {
        clause: [_condition(each) for each in listed(node[clause])]
        for clause in CLAUSES
        if clause in node
    }
    if some := node.get("min_should"):
        conditions = [_condition(each) for each in some["conditions"]]
        clauses["min_should"] = edge.MinShould(conditions, some["min_count"])
    return edge.Filter(**clauses)


def _condition(node):
    match present(node):
        case {"key": key, **tests}:
            return edge.FieldCondition(key, **{k: _field_test(k, v) for k, v in tests.items()})
        case {"is_empty": {"key": key}}:
            return edge.IsEmptyCondition(key)
        case {"is_null": {"key": key}}:
            return edge.IsNullCondition(key)
        case {"has_id": ids}:
            return edge.HasIdCondition(set(ids))
        case {"has_vector": name}:
            return edge.HasVectorCondition(name)
        case {"nested": nested}:
            return edge.NestedCondition(nested["key"], filter_(nested["filter"]))
        case other if other.keys() <= {*CLAUSES, "min_should"}:
            return filter_(other)
    raise unsupported(f"the condition {node!r}")


def _field_test(kind, test):
    match kind:
        case "match" if test.keys() <= MATCHES.keys():
            [(operator, value)] = test.items()
            # Edge takes Python's bool for an integer, and then matches nothing. NumPy's works.
            return MATCHES[operator](np.bool_(value) if isinstance(value, bool) else value)
        case "range":
            is_dated = any(isinstance(bound, str) for bound in test.values())
            return (edge.RangeDateTime if is_dated else edge.RangeFloat)(**test)
        case "values_count":
            return edge.ValuesCount(**test)
        case "is_empty" | "is_null":
            return test
    raise unsupported(f"the {kind} test {test!r}")


def point_json(point):
    result = {"id": point.id}
    if isinstance(point, edge.ScoredPoint):
        result |= {"version": point.version, "score": point.score}
    if (payload := point.payload) is not None:
        result["payload"] = payload
    if (vector := point.vector) is not None:
        result["vector"] = _vector_json(vector)
    return result


def _vector_json(vector):
    if isinstance(vector, edge.SparseVector):
        return {"indices": vector.indices, "values": vector.values}
    if isinstance(vector, list):
        return vector
    named = {name: _vector_json(each) for name, each in vector.items()}
    return named[""] if list(named) == [""] else named
