"""Searching PostgreSQL."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from msgspec import Raw

from search_broker.plugin import (
    BackendQuery,
    Candidate,
    CandidateList,
    Diagnostician,
    Filter,
    IndexAdapter,
    Or,
    Store,
    Vector,
    holding,
    require_same_model,
    split_key,
)
from search_broker.plugin.remote_store import mark_in
from search_broker_adapters.postgres import keyword, vectors
from search_broker_adapters.postgres.counting import Counter
from search_broker_adapters.postgres.database import Database
from search_broker_adapters.postgres.diagnosis import PostgresDiagnostician
from search_broker_adapters.postgres.filters import Conditions
from search_broker_adapters.postgres.schema import Schema
from search_broker_adapters.postgres.settings import PostgresSettings
from search_broker_adapters.postgres.sql import all_of
from search_broker_adapters.postgres.store import PostgresStore
from search_broker_adapters.postgres.table import Table


class PostgresAdapter(IndexAdapter[PostgresSettings, Database]):
    Settings = PostgresSettings
    enforces_filters = True

    def __init__(self, settings: PostgresSettings, client: Database | None = None) -> None:
        super().__init__(settings, client or Database(settings))
        self.needs_vector = settings.searches_vectors
        self.can_count = not self.needs_vector
        self._table = self.closing(Table(self.client, settings.table, settings))

    async def search(self, query: BackendQuery) -> CandidateList:
        search = self._nearest if self.needs_vector else self._matching
        return await self._table.attempt(partial(search, query), query.deadline)

    async def stored_vectors(
        self, field: str | None, ids: Sequence[str], filter: Filter | None
    ) -> dict[str, Vector]:
        if not (ids and self.needs_vector):
            return {}
        return await self._table.attempt(partial(self._vectors, field, ids, filter))

    def diagnostician(self) -> Diagnostician:
        return PostgresDiagnostician(self._table)

    def writer(self) -> Store:
        return PostgresStore(self._table)

    async def _matching(self, query: BackendQuery, schema: Schema) -> CandidateList:
        where = Conditions(schema)
        words, counter = keyword.words_of(schema, self.settings), Counter(where, query.counting)
        statement = keyword.statement(where, words, counter, query)
        async with self.client.transaction(query.deadline) as connection:
            rows = await connection.fetch(statement, *where.parameters)
        return CandidateList(_candidates(rows), counts=counter.read(rows[0][3] if rows else None))

    async def _nearest(self, query: BackendQuery, schema: Schema) -> CandidateList:
        column = vectors.column_of(schema, self.settings)
        require_same_model(mark_in(schema.metadata).get("models", {}).get(column.name), query.model)
        metric, setup = vectors.metric_of(schema, column), vectors.setup(schema, query.limit)
        async with self.client.transaction(query.deadline, setup=setup) as connection:
            # An index gives up after so many rows, so only a scan shows that a short list is whole.
            for is_exact in (False, True) if metric.is_indexed else (True,):
                where = Conditions(schema)
                statement = vectors.statement(where, column, query, is_exact=is_exact)
                rows = await connection.fetch(statement, *where.parameters)
                if len(rows) == query.limit:
                    break
        return CandidateList(
            _candidates(rows), to_cosine=float if metric.name == "cosine" else None
        )

    async def _vectors(
        self, field: str | None, ids: Sequence[str], filter: Filter | None, schema: Schema
    ) -> dict[str, Vector]:
        column, where = vectors.column_of(schema, self.settings), Conditions(schema)
        rows, tests = f"{schema.name} t", [where.of(filter), f"{column.sql} IS NOT NULL"]
        if field is None:
            id, owner = schema.key, "NULL::text"
            tests.append(where.has_key(ids))
        else:
            id, owner = "e.v #>> '{}'", schema.note("owner")
            rows += f", LATERAL ({where.elements(field)}) e"
            tests.append(where.of(Or(holding(field, [split_key(each)[0] for each in ids]))))
        statement = f"""SELECT DISTINCT ON (1, 2) {id}, {owner}, {column.sql}::text
            FROM {rows} WHERE {all_of(tests)} ORDER BY 1, 2 NULLS LAST"""
        found = {}
        async with self.client.transaction() as connection:
            for id, owner, numbers in await connection.fetch(statement, *where.parameters):
                # For an id with no owner, any owner's will do, unless a later row has none either.
                found[id] = found[id + (owner or "")] = numbers
        return {id: vector for id in ids if (vector := vectors.vector_in(found.get(id)))}


def _candidates(rows: Sequence[Any]) -> list[Candidate]:
    return [Candidate(row[0], row[1], Raw(row[2])) for row in rows]
