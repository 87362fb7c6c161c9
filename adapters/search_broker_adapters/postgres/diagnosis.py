"""What `check` reads from PostgreSQL."""

from collections.abc import Callable, Sequence

import msgspec

from search_broker.plugin import (
    Filter,
    Finding,
    Inventory,
    ListingDiagnostician,
    Stored,
    empty,
    suggest,
)
from search_broker_adapters.postgres import keyword, vectors
from search_broker_adapters.postgres.filters import Conditions
from search_broker_adapters.postgres.schema import Schema
from search_broker_adapters.postgres.sql import quoted
from search_broker_adapters.postgres.table import MissingTable, Table

_TABLES = """
SELECT CASE WHEN pg_table_is_visible(c.oid) THEN relname ELSE nspname || '.' || relname END
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm') AND nspname !~ '^(pg_|information_schema$)' ORDER BY 1"""


class PostgresDiagnostician(ListingDiagnostician):
    def __init__(self, table: Table) -> None:
        self._table, self._settings = table, table.settings

    async def inventory(self) -> Inventory:
        try:
            return await self._table.attempt(self._inventory)
        except MissingTable as error:
            async with self._table.database.transaction() as connection:
                if names := [row[0] for row in await connection.fetch(_TABLES)]:
                    error.fix = suggest(self._table.name, names, "Tables")
            raise

    async def listing(self, filter: Filter | None, limit: int) -> list[Stored]:
        return await self._read(lambda where: where.of(filter), limit)

    async def find(self, path: str | None, values: Sequence[str], limit: int) -> Sequence[Stored]:
        if path:
            return await super().find(path, values, limit)
        return await self._read(lambda where: where.has_key(values), limit)

    async def _inventory(self, schema: Schema) -> Inventory:
        findings, size = [], "NULL::int"
        if self._settings.searches_vectors:
            column = vectors.column_of(schema, self._settings)
            assert schema.pgvector
            size = f"SELECT {schema.pgvector[0]}.vector_dims({column.sql}) FROM {schema.name} t"
            size += f" WHERE {column.sql} IS NOT NULL LIMIT 1"
            if not vectors.metric_of(schema, column).is_indexed:
                index = f"hnsw ({quoted(column.name)} {column.type}_cosine_ops)"
                findings.append(_unindexed(f"Run: CREATE INDEX ON {schema.name} USING {index}"))
        elif not (words := keyword.words_of(schema, self._settings)).is_indexed:
            findings.append(_unindexed(self._how_to_index(schema, words)))
        if len(schema.key_columns) > 1 and not self._settings.id_field:
            message = "the primary key has several columns, so a hit's id is a JSON list of them"
            findings.append(Finding("warning", "id_field", message, "Set `id_field` to a column."))
        async with self._table.database.transaction() as connection:
            [(count, dimensions)] = await connection.fetch(
                f"SELECT (SELECT count(*) FROM {schema.name}), ({size})"
            )
        if not count:
            return empty("table", f"table {self._table.name!r}")
        if self._settings.searches_vectors and not dimensions:
            return empty("table", f"the vector column of table {self._table.name!r}")
        return Inventory(count=count, dimensions=dimensions, findings=findings)

    def _how_to_index(self, schema: Schema, words: keyword.Words) -> str:
        if schema.is_ours:
            return "Write a document through this backend, which adds the index."
        index = f"CREATE INDEX ON {schema.name} USING gin"
        if column := next((c for c in schema.columns.values() if c.sql == words.sql), None):
            return f"Run: {index} ({quoted(column.name)})"
        return (
            "Add a generated tsvector column `words` over the text, set `search_fields: [words]`, "
            f"and run: {index} (words)"
        )

    async def _read(self, test: Callable[[Conditions], str], limit: int) -> list[Stored]:
        async def read(schema: Schema) -> list[Stored]:
            where, vector = Conditions(schema), "NULL"
            if self._settings.searches_vectors:
                vector = f"{vectors.column_of(schema, self._settings).sql}::text"
            statement = (
                f"SELECT {schema.key}, {schema.document()}, {vector} FROM {schema.name} t"
                f" WHERE {test(where)} LIMIT {limit}"
            )
            async with self._table.database.transaction() as connection:
                rows = await connection.fetch(statement, *where.parameters)
            return [
                Stored(key, fields=msgspec.json.decode(fields), vector=vectors.vector_in(numbers))
                for key, fields, numbers in rows
            ]

        return await self._table.attempt(read)


def _unindexed(fix: str) -> Finding:
    return Finding("warning", "table", "no index serves the search, so it reads every row", fix)
