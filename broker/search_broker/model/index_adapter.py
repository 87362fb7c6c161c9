"""A base for the adapter of an engine that holds many indexes."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any, Generic, Protocol, Self, TypeVar, cast

from search_broker.model.contracts import Adapter


class Closable(Protocol):
    async def aclose(self) -> None: ...


S = TypeVar("S")
C = TypeVar("C", bound=Closable)
T = TypeVar("T", bound=Closable)


class IndexAdapter(Adapter, Generic[S, C]):
    """It serves one index, through a `client` that the adapters of other indexes may share.

    A subclass is built as `cls(settings)`, which makes a client, or as `cls(settings, client)`.
    """

    def __init__(self, settings: S, client: C) -> None:
        self.settings, self.client = settings, client
        self._owns_client = True
        self._closing = AsyncExitStack()

    def closing(self, state: T) -> T:
        """Have something that is known of this index, such as a `Refreshing`, closed with it."""
        self._closing.push_async_callback(state.aclose)
        return state

    def for_index(self, names: Mapping[str, str]) -> Self:
        """Another, on this one's client. Once long unused, it is dropped without being closed."""
        other = type(self)(cast(Any, self.settings).model_copy(update=names), self.client)
        other._owns_client = False
        return other

    async def aclose(self) -> None:
        await self._closing.aclose()
        if self._owns_client:
            await self.client.aclose()
