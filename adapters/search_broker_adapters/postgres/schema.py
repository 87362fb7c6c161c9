"""What the catalog says of a table, and how its rows are read as documents.

Statements call the table `t`.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from search_broker.plugin import RESERVED, UnusableIndex, covers, outer_paths, suggest
from search_broker.plugin.remote_store import is_ours
from search_broker_adapters.postgres.database import Connection
from search_broker_adapters.postgres.settings import PostgresSettings
from search_broker_adapters.postgres.sql import quoted, table_name

OWN_FIELDS = "fields"
"""In a table that we made, the column that holds every field."""
VECTORS = ("vector", "halfvec")
_NOT_FIELDS = (*VECTORS, "sparsevec", "tsvector")

_DESCRIBE = """
SELECT json_build_object(
  'name', format('%I.%I', n.nspname, c.relname),
  'is_owner', pg_has_role(c.relowner, 'USAGE'),
  'primary_key', ARRAY(
    SELECT attname FROM pg_constraint, unnest(conkey) WITH ORDINALITY k(number, place), pg_attribute
    WHERE conrelid = c.oid AND contype = 'p' AND attrelid = c.oid AND attnum = number
    ORDER BY place),
  'columns', (
    SELECT coalesce(json_object_agg(attname, json_build_object(
      'name', attname, 'declared', format_type(atttypid, atttypmod), 'size', atttypmod,
      'type', CASE e.typtype WHEN 'e' THEN 'enum' ELSE e.typname END,
      'element', format_type(e.oid, -1), 'is_array', e.oid <> b.oid,
      'is_bytewise', coalesce(collisdeterministic, true),
      'is_computed', attgenerated <> '', 'is_identity', attidentity <> '',
      'definition', pg_get_expr(adbin, adrelid), 'comment', col_description(c.oid, attnum)
    ) ORDER BY attnum), '{}')
    FROM pg_attribute
    JOIN pg_type d ON d.oid = atttypid
    JOIN pg_type b ON b.oid = coalesce(nullif(d.typbasetype, 0), d.oid)
    JOIN pg_type e ON e.oid = CASE b.typcategory WHEN 'A' THEN b.typelem ELSE b.oid END
    LEFT JOIN pg_collation l ON l.oid = attcollation
    LEFT JOIN pg_attrdef ON adrelid = c.oid AND adnum = attnum
    WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
      AND (has_column_privilege(c.oid, attnum, 'SELECT')
        OR NOT has_any_column_privilege(c.oid, 'SELECT'))),
  'indexes', ARRAY(
    SELECT json_build_object('operators', opcname, 'column', attname,
      'expression', pg_get_indexdef(indexrelid, place + 1, false))
    FROM pg_index CROSS JOIN generate_series(0, indnkeyatts - 1) place
    JOIN pg_opclass o ON o.oid = indclass[place]
    LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum = indkey[place]
    WHERE indrelid = c.oid AND indisvalid AND indpred IS NULL ORDER BY indexrelid),
  'pgvector', (
    SELECT json_build_array(extnamespace::regnamespace::text, extversion)
    FROM pg_extension WHERE extname = 'vector'))::text
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE c.oid = to_regclass($1::text)"""


class Column(Struct, frozen=True):
    name: str
    type: str
    """The catalog's name for its type, or its elements', beneath any domain; or `enum`."""
    element: str
    """That type in SQL."""
    declared: str
    """Its own type in SQL."""
    size: int
    is_array: bool
    is_bytewise: bool
    """False if its collation lets different texts be equal."""
    is_computed: bool
    is_identity: bool
    definition: str | None
    comment: str | None

    @property
    def sql(self) -> str:
        return f"t.{quoted(self.name)}"

    @property
    def is_serial(self) -> bool:
        return (self.definition or "").startswith("nextval(")

    @property
    def is_json(self) -> bool:
        return self.type in ("json", "jsonb") and not self.is_array

    @property
    def json(self) -> str:
        """Its value as a hit shows it. An index on a `jsonb` column serves only the bare column."""
        return self.sql if self.is_json and self.type == "jsonb" else f"to_jsonb({self.sql})"


class Index(Struct, frozen=True):
    operators: str
    column: str | None
    expression: str


class Schema(Struct):
    name: str
    """In SQL, with its schema."""
    is_owner: bool
    primary_key: list[str]
    columns: dict[str, Column]
    indexes: list[Index]
    pgvector: tuple[str, str] | None
    """The extension's schema and version."""
    # The rest is worked out by `describe`.
    metadata: dict[str, Any] = {}
    """The comment on our notes' column, which holds our mark."""
    key_columns: list[Column] = []
    fields: dict[str, Column] = {}
    """The columns that are fields."""
    json_column: Column | None = None

    @property
    def is_ours(self) -> bool:
        return is_ours(self.metadata)

    def note(self, name: str) -> str:
        return f"(t.{RESERVED} ->> '{name}')" if RESERVED in self.columns else "NULL::text"

    @property
    def row_key(self) -> str:
        parts = [f"{column.sql}::text" for column in self.key_columns]
        return f"jsonb_build_array({', '.join(parts)})::text" if parts[1:] else parts[0]

    @property
    def key(self) -> str:
        """A key has its owner in it, for which a user's own column may have no room."""
        return self.row_key if self.is_ours else f"coalesce({self.note('id')}, {self.row_key})"

    def of_type(self, *types: str) -> list[Column]:
        return [each for each in self.columns.values() if each.type in types and not each.is_array]

    def locate(self, path: str) -> tuple[Column, str] | None:
        """The column that holds a path, and the path inside it, which may be empty."""
        for name in (path, *outer_paths(path)):
            if name in self.fields:
                return self.fields[name], path[len(name) + 1 :]
        return (self.json_column, path) if self.json_column else None

    def document(self, paths: Sequence[str] | None = None) -> str:
        """The row's fields as JSON text: all of them, or at least these."""
        columns = ", ".join(
            column.sql
            for name, column in self.fields.items()
            if paths is None or any(covers(name, path) or covers(path, name) for path in paths)
        )
        document = f"(SELECT to_jsonb(r.*) FROM (SELECT {columns}) r)"
        if self.json_column and paths != ():
            rest = self.json_column.json
            rest = f"CASE jsonb_typeof({rest}) WHEN 'object' THEN {rest} ELSE '{{}}' END"
            document = f"({rest} || {document})"
        return f"{document}::text"


def no_column(key: str, kind: str, name: str, others: Iterable[Column]) -> UnusableIndex:
    fix = suggest(name, [column.name for column in others], f"Its {kind}s")
    return UnusableIndex(key, f"the table has no {kind} {name!r}, which `{key}` names", fix)


async def describe(connection: Connection, table: str, settings: PostgresSettings) -> Schema | None:
    """None if there is no such table."""
    if (text := await connection.fetchval(_DESCRIBE, table_name(table))) is None:
        return None
    schema = msgspec.json.decode(text, type=Schema)
    columns = schema.columns
    if RESERVED in columns and (comment := columns[RESERVED].comment or "").startswith("{"):
        schema.metadata = msgspec.json.decode(comment)
    key = schema.primary_key or [settings.id_field or "id"]
    if not columns.keys() >= set(key):
        fix = "Set `id_field` to a column whose values are unique."
        raise UnusableIndex("id_field", f"table {table!r} has no primary key to read", fix)
    schema.key_columns = [columns[name] for name in key]
    if name := OWN_FIELDS if schema.is_ours else settings.json_column:
        if name not in columns or not columns[name].is_json:
            raise no_column("json_column", "JSON column", name, schema.of_type("json", "jsonb"))
        schema.json_column = columns[name]
    hidden = (RESERVED, name, *(key if schema.is_ours else ()))
    schema.fields = {
        each.name: each
        for each in columns.values()
        if each.name not in hidden and each.type not in _NOT_FIELDS
    }
    return schema
