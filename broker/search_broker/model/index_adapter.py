"""A base for the adapter of an engine that holds many indexes."""

from contextlib import AsyncExitStack
from typing import Any, Generic, Protocol, Self, TypeVar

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

    def for_index(self, settings: Any) -> Self:
        """An adapter on this one's client. If it falls out of use, it is dropped unclosed."""
        other = type(self)(settings, self.client)
        other._owns_client = False
        return other

    async def aclose(self) -> None:
        await self._closing.aclose()
        if self._owns_client:
            await self.client.aclose()
