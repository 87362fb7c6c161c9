"""Nearest neighbours, by pgvector."""

from typing import NamedTuple

import msgspec

from search_broker.plugin import BackendError, BackendQuery, Fault, UnusableIndex, Vector
from search_broker_adapters.postgres.filters import Conditions
from search_broker_adapters.postgres.schema import VECTORS, Column, Schema, no_column
from search_broker_adapters.postgres.settings import PostgresSettings

DEFAULT_COLUMN = "embedding"

_DISTANCE = "_broker_distance"
# By an index's operator class, in order of preference: its operator, and a score for its distance.
_METRICS = {
    "cosine": ("<=>", f"1 - {_DISTANCE}"),
    "ip": ("<#>", f"-{_DISTANCE}"),
    "l2": ("<->", f"1 / (1 + {_DISTANCE})"),
    "l1": ("<+>", f"1 / (1 + {_DISTANCE})"),
}
_LEAST_BREADTH, _MOST_BREADTH = 100, 1000


class Metric(NamedTuple):
    name: str
    is_indexed: bool


def find_column(schema: Schema, settings: PostgresSettings) -> Column | None:
    columns = schema.of_type(*VECTORS)
    if name := settings.vector_field or (DEFAULT_COLUMN if schema.is_ours else None):
        return next((column for column in columns if column.name == name), None)
    if len(columns) > 1:
        fix = f"Set `vector_field` to one of: {', '.join(column.name for column in columns)}."
        raise UnusableIndex("vector_field", "the table has several vector columns", fix)
    return next(iter(columns), None)


def column_of(schema: Schema, settings: PostgresSettings) -> Column:
    if column := find_column(schema, settings):
        return column
    if name := settings.vector_field:
        raise no_column("vector_field", "vector column", name, schema.of_type(*VECTORS))
    fix = "Fill one with `search-broker sync` or `index`, or remove `embedder`."
    raise UnusableIndex("embedder", "the table has no vector column", fix)


def metric_of(schema: Schema, column: Column) -> Metric:
    served = {index.operators for index in schema.indexes if index.column == column.name}
    names = [name for name in _METRICS if f"{column.type}_{name}_ops" in served]
    return Metric(names[0], True) if names else Metric("cosine", False)


def require_size(column: Column, size: int | None) -> None:
    if size and column.size > 0 and size != column.size:
        raise BackendError(
            f"column {column.name!r} holds vectors of {column.size} dimensions, not {size}",
            Fault.REJECTED,
        )


def setup(schema: Schema, limit: int) -> str:
    """An index stops after `ef_search` rows, filtered or not, unless it is told to go on."""
    breadth = min(max(limit, _LEAST_BREADTH), _MOST_BREADTH)
    own = "nullif(current_setting('hnsw.ef_search', true), '')::int"
    settings = f"SELECT set_config('hnsw.ef_search', greatest({breadth}, {own})::text, true)"
    if schema.pgvector and tuple(map(int, schema.pgvector[1].split(".")[:2])) >= (0, 8):
        for method in ("hnsw", "ivfflat"):
            settings += f"; SET LOCAL {method}.iterative_scan = relaxed_order"
    return settings


def statement(where: Conditions, column: Column, query: BackendQuery, *, is_exact: bool) -> str:
    """Rows of key, score and fields."""
    schema, name = where.schema, metric_of(where.schema, column).name
    assert query.vector is not None and schema.pgvector
    require_size(column, len(query.vector))
    if name in ("cosine", "ip") and not any(query.vector):
        raise BackendError("a vector of zeros has no direction", Fault.REJECTED)
    operator, score = _METRICS[name]
    vector = where.parameters.add(msgspec.json.encode(list(map(float, query.vector))).decode())
    # The extension's schema may not be on the search path.
    operator = f"OPERATOR({schema.pgvector[0]}.{operator})"
    distance = f"({column.sql} {operator} (SELECT {vector}::{column.element}))"
    # No index serves a sum. A stored vector of zeros is at a cosine distance of NaN, which is last.
    distance += " + 0" if is_exact else ""
    columns = ", ".join(each.sql for each in schema.columns.values())
    return f"""
    SELECT {schema.key}, {score}, {schema.document(query.fields)} FROM (
      SELECT {distance} AS {_DISTANCE}, {columns} FROM {schema.name} t
      WHERE {column.sql} IS NOT NULL AND {where.of(query.filter)} ORDER BY 1 LIMIT {query.limit}) t
    WHERE {_DISTANCE} <> 'NaN' ORDER BY {_DISTANCE} + 0, 1"""


def vector_in(text: str | None) -> Vector | None:
    return msgspec.json.decode(text, type=list[float]) if text else None
