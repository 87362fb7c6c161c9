"""Searching PostgreSQL."""

from collections.abc import Sequence
from functools import partial

from msgspec import Raw

from search_broker.plugin import (
    Adapter,
    BackendQuery,
    Candidate,
    CandidateList,
    Diagnostician,
    Filter,
    Or,
    Store,
    Vector,
    holding,
    require_same_model,
    split_key,
)
from search_broker_adapters.postgres import keyword, vectors
from search_broker_adapters.postgres.database import Database
from search_broker_adapters.postgres.diagnosis import PostgresDiagnostician
from search_broker_adapters.postgres.filters import Conditions
from search_broker_adapters.postgres.schema import Schema
from search_broker_adapters.postgres.settings import PostgresSettings
from search_broker_adapters.postgres.store import PostgresStore
from search_broker_adapters.postgres.table import Table
from search_broker_adapters.remote_index.marks import mark_in


class PostgresAdapter(Adapter):
    Settings = PostgresSettings
    enforces_filters = True

    def __init__(self, settings: PostgresSettings) -> None:
        self.needs_vector = settings.searches_vectors
        self._settings = settings
        self._database = Database(settings)
        self._table = Table(self._database, settings.table, settings)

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

    async def aclose(self) -> None:
        await self._table.aclose()
        await self._database.aclose()

    async def _matching(self, query: BackendQuery, schema: Schema) -> CandidateList:
        where = Conditions(schema)
        statement = keyword.statement(where, keyword.words_of(schema, self._settings), query)
        async with self._database.transaction(query.deadline) as connection:
            rows = await connection.fetch(statement, *where.parameters)
        return CandidateList([Candidate(row[0], row[1], Raw(row[2])) for row in rows])

    async def _nearest(self, query: BackendQuery, schema: Schema) -> CandidateList:
        column = vectors.column_of(schema, self._settings)
        require_same_model(mark_in(schema.metadata).get("models", {}).get(column.name), query.model)
        metric, setup = vectors.metric_of(schema, column), vectors.setup(schema, query.limit)
        async with self._database.transaction(query.deadline, setup=setup) as connection:
            # An index gives up after so many rows, so only a scan shows that a short list is whole.
            for is_exact in (False, True) if metric.is_indexed else (True,):
                where = Conditions(schema)
                statement = vectors.statement(where, column, query, is_exact=is_exact)
                rows = await connection.fetch(statement, *where.parameters)
                if len(rows) == query.limit:
                    break
        candidates = [Candidate(row[0], row[1], Raw(row[2])) for row in rows]
        return CandidateList(candidates, to_cosine=float if metric.name == "cosine" else None)

    async def _vectors(
        self, field: str | None, ids: Sequence[str], filter: Filter | None, schema: Schema
    ) -> dict[str, Vector]:
        column, where = vectors.column_of(schema, self._settings), Conditions(schema)
        within, look_ups = where.of(filter), []
        for place, id in enumerate(ids):
            if field is None:
                test = where.has_key([id])
            else:
                value, owner = split_key(id)
                test = where.of(Or(holding(field, [value])))
                if owner:
                    test += f" AND {where.is_among(schema.note('owner'), [owner])}"
            look_ups.append(
                f"(SELECT {place}, {column.sql}::text FROM {schema.name} t"
                f" WHERE {test} AND {within} AND {column.sql} IS NOT NULL"
                f" ORDER BY {schema.note('owner')} NULLS FIRST LIMIT 1)"
            )
        async with self._database.transaction() as connection:
            rows = await connection.fetch(" UNION ALL ".join(look_ups), *where.parameters)
        return {ids[row[0]]: vector for row in rows if (vector := vectors.vector_in(row[1]))}
