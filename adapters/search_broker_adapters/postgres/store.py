"""PostgreSQL as a store.

Backends that share a table share a row's fields. Each vector column has a digest of its own.
"""

import re
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NamedTuple
from zlib import crc32

import msgspec

from search_broker.plugin import (
    RESERVED,
    FieldKind,
    Or,
    Plan,
    Record,
    Selection,
    holding,
    split_key,
)
from search_broker.plugin.remote_store import (
    PAGE,
    RemoteStore,
    Step,
    in_time,
    refusal,
    stored_document,
    stored_record,
)
from search_broker_adapters.postgres import layout, vectors
from search_broker_adapters.postgres.database import Connection
from search_broker_adapters.postgres.filters import Conditions
from search_broker_adapters.postgres.schema import Column, Schema, describe
from search_broker_adapters.postgres.sql import all_of, any_of, quoted
from search_broker_adapters.postgres.table import MissingTable, Table

Json = dict[str, Any]

_LOCKS = crc32(b"search-broker") >> 1
_NUL = re.compile(r"(?<!\\)(\\\\)*\\u0000")


class _Row(NamedTuple):
    record: Record
    primary_key: list[str]
    notes: Json


class PostgresStore(RemoteStore[Schema]):
    def __init__(self, table: Table) -> None:
        super().__init__(table.settings, table.renew)
        self._table, self._settings = table, table.settings

    async def commit(self) -> None:
        """A change is searchable as soon as it is made."""

    async def aclose(self) -> None:
        """The connections are the adapter's."""

    async def _describe(self) -> Schema | None:
        return await in_time(self._table.describe())

    def _require_usable_settings(self) -> None:
        pass

    def _kinds(self, description: Schema) -> Mapping[str, FieldKind]:
        return layout.kinds_in(description)

    def _is_ours(self, description: Schema) -> bool:
        return description.is_ours

    def _steps(self, description: Schema | None, plan: Plan) -> list[Step]:
        changes = layout.next_changes(self._table.name, description, self._settings, plan)
        return [partial(self._change_table, plan)] if changes else []

    async def _change_table(self, plan: Plan) -> None:
        name = self._table.name
        async with self._locked() as connection:
            # Two tables may both want the extension. Readers queue behind a waiting ALTER TABLE.
            await connection.execute(
                f"SELECT pg_advisory_xact_lock({_LOCKS}, 0); SET LOCAL lock_timeout = '2s'"
            )
            while changes := layout.next_changes(
                name, await describe(connection, name, self._settings), self._settings, plan
            ):
                await connection.execute("; ".join(changes))
        await self._fresh()

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[Connection]:
        """A transaction that is the table's only writer among brokers, so none can deadlock."""
        # By its bare name, since one backend may name the schema and another not.
        table = crc32(self._table.name.rpartition(".")[2].strip('"').encode()) >> 1
        async with self._table.database.transaction(writes=True) as connection:
            await connection.execute(f"SELECT pg_advisory_xact_lock({_LOCKS}, {table})")
            yield connection

    async def _pages(
        self, selection: Selection, fields: bool, vectors: bool
    ) -> AsyncGenerator[list[Record], None]:
        after: list[str] = []
        while rows := await in_time(self._page(selection, fields, vectors, after)):
            yield [row.record for row in rows]
            if len(rows) < PAGE:
                return
            after = rows[-1].primary_key

    async def _page(
        self, selection: Selection, fields: bool, vectors: bool, after: list[str]
    ) -> list[_Row]:
        async def read(schema: Schema) -> list[_Row]:
            where = Conditions(schema)
            tests, keys = [self._selected(where, selection)], _primary_key(schema)
            if after:
                last = [where.parameters.add(value) for value in after]
                tests.append(f"({keys}) > ({_as_primary_key(schema, last)})")
            clauses = f"{all_of(tests)} ORDER BY {keys} LIMIT {PAGE}"
            async with self._table.database.transaction() as connection:
                return await self._rows(connection, where, clauses, fields, vectors)

        try:
            return await self._table.attempt(read)
        except MissingTable:
            return []

    def _selected(self, where: Conditions, selection: Selection) -> str:
        tests, note = [where.of(selection.filter)], where.schema.note
        if selection.keys:
            tests.append(where.has_key(selection.keys))
        if (ids := selection.ids) and self._id_path:
            tests.append(where.of(Or(holding(self._id_path, ids))))
        elif ids:
            tests.append(any_of([where.has_key(ids), where.is_among(note("plain_id"), ids)]))
        for name, values in (("file", selection.files), ("origin", selection.origins)):
            if values:
                tests.append(where.is_among(note(name), values))
        return all_of(tests)

    async def _rows(
        self, connection: Connection, where: Conditions, clauses: str, fields: bool, vector: bool
    ) -> list[_Row]:
        schema = where.schema
        column = self._vector_column(schema)
        selected = [
            schema.key,
            schema.document(None if fields else ()),
            f"t.{RESERVED}::text" if RESERVED in schema.columns else "NULL",
            f"{column.sql}::text" if column and vector else "NULL",
            *(f"{each.sql}::text" for each in schema.key_columns),
        ]
        statement = f"SELECT {', '.join(selected)} FROM {schema.name} t WHERE {clauses}"
        rows = []
        for key, text, noted, numbers, *rest in await connection.fetch(
            statement, *where.parameters
        ):
            notes = msgspec.json.decode(noted or "{}")
            document = msgspec.json.decode(text) | {RESERVED: notes}
            record = stored_record(key, document, self._digest(schema), vectors.vector_in(numbers))
            rows.append(_Row(record, rest, notes))
        return rows

    async def _send(
        self, description: Schema, records: Sequence[Record], deleted: Sequence[str]
    ) -> None:
        await in_time(self._change_rows(description, records, deleted))

    async def _change_rows(
        self, schema: Schema, records: Sequence[Record], deleted: Sequence[str]
    ) -> None:
        """A row that is replaced is updated in place, so that what refers to it is kept."""
        where, gone = Conditions(schema), set(deleted)
        wanted = where.has_key([*(record.id for record in records), *gone])
        async with self._locked() as connection:
            rows = await self._rows(connection, where, wanted, bool(self._id_path), False)
            stored = {row.record.id: row for row in rows}
            twins = defaultdict(list)
            for row in rows:
                if row.record.id in gone:
                    twins[self._id_of(row.record)].append(row)
            changes = defaultdict(list)
            for record in records:
                values = self._values(schema, record)
                namesakes = twins[split_key(record.id)[0]]
                old = stored.get(record.id) or _take_twin(schema, namesakes, values)
                if old:
                    digests = {k: v for k, v in old.notes.items() if k.startswith("digest")}
                    values[RESERVED] = digests | values[RESERVED]
                    for name, value in zip(schema.primary_key, old.primary_key, strict=True):
                        if str(values.get(name)) == value:
                            del values[name]
                arguments = [_encoded(record, values), *(old.primary_key if old else ())]
                changes[bool(old), tuple(sorted(values))].append(arguments)
            if doomed := [row.primary_key for each in twins.values() for row in each]:
                statement = f"DELETE FROM {schema.name} t WHERE {_is_row(schema, 1)}"
                await connection.executemany(statement, doomed)
            for (is_stored, names), batch in changes.items():
                await connection.executemany(
                    (_update if is_stored else _insert)(schema, names), batch
                )

    def _values(self, schema: Schema, record: Record) -> Json:
        """By column."""
        fields = stored_document(record, self._id_path, **{self._digest(schema): record.digest})
        values = {RESERVED: fields.pop(RESERVED)}
        for name in fields.keys() & schema.fields.keys():
            value = fields.pop(name)
            if not schema.fields[name].is_computed:
                values[name] = value
        if schema.json_column:
            values[schema.json_column.name] = fields
        elif fields:
            raise layout.no_column_for(min(fields))
        if schema.is_ours or not self._id_path:
            key = record.id if schema.is_ours else split_key(record.id)[0]
            values[schema.primary_key[0]] = key
        if column := self._vector_column(schema):
            values[column.name] = None if record.vector is None else list(map(float, record.vector))
        return values

    def _vector_column(self, schema: Schema) -> Column | None:
        settings = self._settings
        return vectors.find_column(schema, settings) if settings.searches_vectors else None

    def _digest(self, schema: Schema) -> str:
        if not self._settings.searches_vectors:
            return "digest"
        column = self._vector_column(schema)
        return f"digest:{column.name if column else ''}"


def _take_twin(schema: Schema, namesakes: list[_Row], values: Json) -> _Row | None:
    """The row, among those to be deleted, that already has the new one's primary key."""
    for row in namesakes:
        pairs = zip(schema.primary_key, row.primary_key, strict=True)
        if all(str(values.get(name, value)) == value for name, value in pairs):
            namesakes.remove(row)
            return row
    return None


def _encoded(record: Record, values: Json) -> str:
    text = msgspec.json.encode(values).decode()
    if "\\u0000" in text and _NUL.search(text):
        id = split_key(record.id)[0]
        raise refusal(f"document {id!r:.60} has a NUL character, which PostgreSQL cannot store")
    return text


def _primary_key(schema: Schema) -> str:
    return ", ".join(column.sql for column in schema.key_columns)


def _as_primary_key(schema: Schema, texts: Sequence[str]) -> str:
    pairs = zip(texts, schema.key_columns, strict=True)
    return ", ".join(f"{text}::{column.declared}" for text, column in pairs)


def _is_row(schema: Schema, first: int) -> str:
    texts = [f"${first + place}::text" for place in range(len(schema.key_columns))]
    return f"({_primary_key(schema)}) = ({_as_primary_key(schema, texts)})"


def _new_row(schema: Schema, names: Sequence[str]) -> str:
    columns = ", ".join(f"{quoted(name)} {schema.columns[name].declared}" for name in names)
    return f"jsonb_to_record($1::text::jsonb) r({columns})"


def _insert(schema: Schema, names: Sequence[str]) -> str:
    return (
        f"INSERT INTO {schema.name} ({', '.join(map(quoted, names))}) OVERRIDING SYSTEM VALUE"
        f" SELECT * FROM {_new_row(schema, names)}"
    )


def _update(schema: Schema, names: Sequence[str]) -> str:
    """A field that the document lacks goes back to its default, as in a new row."""
    changes = {name: f"r.{quoted(name)}" for name in names}
    for name, column in schema.fields.items():
        if column.is_identity:
            changes.pop(name, None)
        elif not (column.is_computed or column.is_serial or name in schema.primary_key):
            changes.setdefault(name, "DEFAULT")
    assignments = ", ".join(f"{quoted(name)} = {value}" for name, value in changes.items())
    return (
        f"UPDATE {schema.name} t SET {assignments} FROM {_new_row(schema, names)}"
        f" WHERE {_is_row(schema, 2)}"
    )
