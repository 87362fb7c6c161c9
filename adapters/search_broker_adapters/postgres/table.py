"""One table of a database, and what is remembered of it."""

import math
from collections.abc import Awaitable, Callable
from typing import TypeVar

from search_broker.plugin import UnusableIndex
from search_broker.plugin.remote_store import Renewable
from search_broker_adapters.postgres.database import Database, Outdated
from search_broker_adapters.postgres.schema import Schema, describe
from search_broker_adapters.postgres.settings import PostgresSettings

T = TypeVar("T")

_MAX_AGE = 5.0


class MissingTable(UnusableIndex):
    def __init__(self, name: str) -> None:
        fix = "Run `search-broker index`, or correct `table`."
        super().__init__("table", f"there is no table {name!r}", fix)


class Table:
    """It owns no connection, so any number of tables can share a `Database`."""

    def __init__(self, database: Database, name: str, settings: PostgresSettings) -> None:
        self.database, self.name, self.settings = database, name, settings
        self._schema = Renewable(self._load, _MAX_AGE)
        self.renew = self._schema.renew

    async def aclose(self) -> None:
        await self._schema.aclose()

    async def describe(self) -> Schema | None:
        async with self.database.transaction() as connection:
            return await describe(connection, self.name, self.settings)

    async def attempt(
        self, work: Callable[[Schema], Awaitable[T]], deadline: float = math.inf
    ) -> T:
        """Do the work, and again by a fresh description if it does not fit the remembered one."""
        remembered = self._schema.current
        schema = await remembered.get(deadline)
        try:
            return await work(schema)
        except (Outdated, UnusableIndex):
            if self._schema.current is remembered:
                self.renew()
        return await work(await self._schema.current.get(deadline))

    async def _load(self) -> Schema:
        if (schema := await self.describe()) is None:
            raise MissingTable(self.name)
        return schema
