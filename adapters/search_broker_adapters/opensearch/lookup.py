"""The schema that searches go by. A filter names any hit that shows it to be out of date."""

from functools import partial

from opensearchpy import AsyncOpenSearch

from search_broker.plugin import BackendError
from search_broker.plugin.remote_store import Renewable
from search_broker_adapters.opensearch.client import MissingIndex
from search_broker_adapters.opensearch.schema import Schema, guess_schema, learn_schema

_MAX_AGE = 5.0


class SchemaLookup:
    def __init__(self, client: AsyncOpenSearch, index: str) -> None:
        self.mapped = Renewable(partial(learn_schema, client, index), _MAX_AGE)
        self._guessed = Renewable(partial(guess_schema, client, index), _MAX_AGE)
        self.last_used: Schema | None = None
        """What `for_filter` last returned."""

    async def for_filter(self, deadline: float, stale: Schema | None = None) -> Schema:
        """From `_field_caps`, if `_mapping` has nothing better than `stale` to give in time."""
        self.last_used = await self._best(deadline, stale)
        return self.last_used

    async def _best(self, deadline: float, stale: Schema | None) -> Schema:
        mapped, guessed = self.mapped.current, self._guessed.current
        mapped.expire(stale)
        guessed.expire(stale)
        schema = await mapped.get_or_none(deadline)
        if schema is not None and schema is not stale:
            return schema
        if not isinstance(mapped.error, MissingIndex):  # It may have been made since.
            try:
                return await guessed.get(deadline)
            except BackendError:
                if mapped.error:
                    raise
        return await mapped.get(deadline)

    def renew(self) -> None:
        self.mapped.renew()
        self._guessed.renew()

    async def aclose(self) -> None:
        await self.mapped.aclose()
        await self._guessed.aclose()
