"""What a table needs before it can be written to. This is a stored format.

A table of ours has `id`, which holds the key; `fields`; our notes in `_broker`; and a column for
each backend that searches it. A user's table gains `_broker`, and a vector column if it lacks one.
The comment on `_broker` holds our mark.
"""

import json
from collections.abc import Iterable, Mapping

from search_broker.plugin import RESERVED, BackendError, FieldKind, Plan, require_same_model
from search_broker.plugin.remote_store import (
    MARK,
    mark_in,
    new_mark,
    refusal,
    require_writable,
)
from search_broker_adapters.postgres import keyword, vectors
from search_broker_adapters.postgres.filters import INTEGERS, TEXTS, TIMES
from search_broker_adapters.postgres.schema import OWN_FIELDS, Column, Schema
from search_broker_adapters.postgres.settings import PostgresSettings
from search_broker_adapters.postgres.sql import literal, quoted, table_name

# Every search reads a GIN index's pending list, which by default grows to 4 MB.
_GIN = "WITH (gin_pending_list_limit = 128)"
_MOST_INDEXED_DIMENSIONS = 2000
_MOST_KINDS = 1000
_KINDS: dict[str, FieldKind] = {
    **dict.fromkeys((*TEXTS, "uuid", "enum"), "keyword"),
    **dict.fromkeys(INTEGERS, "integer"),
    **dict.fromkeys(("numeric", "float4", "float8"), "number"),
    **dict.fromkeys(TIMES, "date"),
    "bool": "boolean",
}


def next_changes(
    table: str, schema: Schema | None, settings: PostgresSettings, plan: Plan
) -> list[str]:
    """Statements to run before asking again, or a refusal."""
    if schema is None:
        name = table_name(table)
        return [
            f"CREATE TABLE {name} (id text PRIMARY KEY, {OWN_FIELDS} jsonb NOT NULL)",
            f"CREATE INDEX ON {name} USING gin ({OWN_FIELDS} jsonb_path_ops) {_GIN}",
            *_add_notes(name, ("plain_id", "file")),
            _set_mark(name, new_mark()),
        ]
    require_writable(schema.metadata, f"table {table!r}", settings.writable)
    if not schema.primary_key:
        raise refusal(f"table {table!r} has no primary key, which writing needs")
    if plan.kinds and not settings.id_field and len(schema.primary_key) > 1:
        raise refusal(f"the key of table {table!r} has several columns: set `id_field` to the id's")
    # Every plan has these two, whatever its documents have.
    for path in sorted(plan.kinds.keys() - {"title", "text"}):
        if not schema.locate(path):
            raise no_column_for(path)
    changes = []
    if RESERVED not in schema.columns:
        changes += _add_notes(schema.name, ("id", "plain_id", "file"))
    mark = dict(old := mark_in(schema.metadata))
    if settings.searches_vectors:
        column = vectors.find_column(schema, settings)
        if column:
            vectors.require_size(column, plan.dimensions)
            models = mark.get("models", {})
            require_same_model(models.get(column.name), plan.model)
            if plan.model:
                mark["models"] = {column.name: plan.model} | models
        elif plan.dimensions:
            changes += _add_vectors(schema, settings, plan.dimensions)
    elif schema.is_ours and keyword.own_column(settings) not in schema.columns:
        changes += _add_words(schema, settings)
    if schema.json_column:
        mark["kinds"] = _with_kinds(mark.get("kinds", {}), plan.kinds)
    # Whoever may only change rows can do without the mark's memory.
    return [*changes, _set_mark(schema.name, mark)] if mark != old and schema.is_owner else changes


def no_column_for(path: str) -> BackendError:
    return refusal(
        f"the table has no column for the field {path!r}: add one, leave the field out, "
        "or set `json_column` to a jsonb column for such fields"
    )


def kinds_in(schema: Schema) -> dict[str, FieldKind]:
    typed = {name: kind for name, column in schema.fields.items() if (kind := _kind(column))}
    return {**mark_in(schema.metadata).get("kinds", {}), **typed}


def _kind(column: Column) -> FieldKind | None:
    kind = _KINDS.get(column.type)
    return "text" if kind == "keyword" and column.name in ("title", "text") else kind


def _with_kinds(old: Mapping[str, FieldKind], new: Mapping[str, FieldKind]) -> dict[str, FieldKind]:
    """JSON takes a value of any kind, so a kind is only ever widened."""
    kinds = dict(old)
    for path, kind in new.items():
        if path in kinds or len(kinds) < _MOST_KINDS:
            both = {kind, kinds.get(path, kind)}
            if both == {"integer", "number"}:
                kinds[path] = "number"
            else:
                kinds[path] = kind if len(both) == 1 else "text" if "text" in both else "keyword"
    return kinds


def _set_mark(name: str, mark: Mapping[str, object]) -> str:
    return f"COMMENT ON COLUMN {name}.{RESERVED} IS {literal(json.dumps({MARK: mark}))}"


def _add_notes(name: str, indexed: Iterable[str]) -> list[str]:
    return [
        f"ALTER TABLE {name} ADD {RESERVED} jsonb",
        *(f"CREATE INDEX ON {name} (({RESERVED} ->> '{note}'))" for note in indexed),
    ]


def _add_words(schema: Schema, settings: PostgresSettings) -> list[str]:
    column, words = keyword.own_column(settings), keyword.definition(schema, settings)
    return [
        f"ALTER TABLE {schema.name} ADD {column} tsvector GENERATED ALWAYS AS ({words}) STORED",
        # Ranking reads it for every match, so it should be the last to leave the row.
        f"ALTER TABLE {schema.name} ALTER {column} SET STORAGE MAIN",
        f"CREATE INDEX ON {schema.name} USING gin ({column}) {_GIN}",
    ]


def _add_vectors(schema: Schema, settings: PostgresSettings, dimensions: int) -> list[str]:
    if not schema.pgvector:
        return ["CREATE EXTENSION IF NOT EXISTS vector"]
    name, home = settings.vector_field or vectors.DEFAULT_COLUMN, schema.pgvector[0]
    if name in schema.columns:
        raise refusal(f"column {name!r} is not a vector: set `vector_field` to another name")
    add = f"ALTER TABLE {schema.name} ADD {quoted(name)} {home}.vector({dimensions})"
    index = f"CREATE INDEX ON {schema.name} USING hnsw ({quoted(name)} {home}.vector_cosine_ops)"
    return [add, index] if dimensions <= _MOST_INDEXED_DIMENSIONS else [add]
