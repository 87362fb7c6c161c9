"""An index's vector fields."""

from collections.abc import Iterator
from typing import Any

from search_broker.plugin import UnusableIndex
from search_broker_adapters.opensearch.dialects import ELASTICSEARCH, OPENSEARCH, Dialect
from search_broker_adapters.opensearch.schema import Schema


def vector_paths(schema: Schema, dialect: Dialect) -> list[str]:
    """Those that a plain `knn` clause can search."""
    paths = {
        field.path
        for layout in schema.layouts
        for field in layout.fields.values()
        if field.type == dialect.vector_type and field.index and not layout.is_nested(field.path)
    }
    return sorted(paths)


def only_vector(paths: list[str], index: str, dialect: Dialect) -> str:
    if len(paths) > 1:
        raise UnusableIndex(
            "vector_field",
            f"index {index!r} has several vector fields: set `vector_field`",
            f"one of {', '.join(map(repr, paths))}",
        )
    if not paths:
        raise UnusableIndex(
            "vector_field",
            f"index {index!r} has no {dialect.vector_type} field that is indexed and not nested",
        )
    return paths[0]


def scores_cosines(schema: Schema, path: str) -> bool:
    """By the field's own type, since `type: opensearch` may be pointed at Elasticsearch."""
    tests = {dialect.vector_type: dialect.is_cosine for dialect in (OPENSEARCH, ELASTICSEARCH)}
    fields = [layout.fields[path] for layout in schema.layouts if path in layout.fields]
    return bool(fields) and all(f.type in tests and tests[f.type](f.options) for f in fields)


def plain_knn_field(query: Any) -> str | None:
    """The field, if the query is one `knn` clause whose scores nothing changes."""
    knn = (query or {}).get("knn", {})
    path = next(knn_fields(knn), None)
    return path if path and "boost" not in knn.get(path, knn) else None


def knn_fields(clause: Any) -> Iterator[str]:
    """The fields that a query compares `{vector}` with, in either engine's spelling."""
    if isinstance(clause, list):
        for part in clause:
            yield from knn_fields(part)
    elif isinstance(clause, dict):
        if clause.get("query_vector") == "{vector}" and "field" in clause:
            yield clause["field"]
        for key, part in clause.items():
            if isinstance(part, dict) and part.get("vector") == "{vector}":
                yield key
            yield from knn_fields(part)
