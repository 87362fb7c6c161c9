"""The broker's facade. `search.pipeline` and `writing` do the work."""

from __future__ import annotations

from collections.abc import (
    AsyncGenerator,
    Awaitable,
    Callable,
    Collection,
    Iterable,
    Mapping,
    Sequence,
)
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import anyio
from msgspec.structs import replace

from search_broker.loops.owner import LoopOwner
from search_broker.model.clock import milliseconds, now
from search_broker.model.contracts import Vector
from search_broker.model.errors import BackendError, BrokerError, Overloaded
from search_broker.model.results import Document, SearchResponse, SyncResponse, WriteResponse
from search_broker.resilience.admission import Admission
from search_broker.resilience.outcome import contained
from search_broker.search import pipeline
from search_broker.search.arguments import SearchArguments, takes
from search_broker.search.checks import require_scope
from search_broker.search.context import SearchContext, tenant_of
from search_broker.search.stream import Announce, Stream

if TYPE_CHECKING:
    from search_broker.components import Components
    from search_broker.search.backend.answer import Answer
    from search_broker.settings.schema import BrokerSettings

T = TypeVar("T")


class Broker:
    """Sends a query to every backend at once and fuses the lists that come back in time.

    Make one and keep it: it holds the connection pools. It belongs to the event loop that
    first searches with it; `BlockingBroker` opens it to other threads and loops.
    """

    # Settings are imported where they are used, since pydantic would treble the import time.

    @classmethod
    def from_yaml(cls, path: str | PathLike[str]) -> Self:
        """Build a broker from a YAML file, without touching the network."""
        from search_broker.settings.load import load_file

        broker = cls(load_file(path))
        broker.file = Path(path).expanduser().absolute()
        return broker

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        """Build a broker from the mapping that a YAML file would hold."""
        from search_broker.settings.load import load_dict

        return cls(load_dict(settings))

    def __init__(
        self,
        settings: BrokerSettings,
        *,
        on_lists: Callable[[Sequence[Answer]], None] | None = None,
    ) -> None:
        """`on_lists` is shown every search's own lists, as evaluation needs them."""
        from search_broker.components import Components

        def assemble() -> Components:
            self._preparing, self._is_prepared = anyio.Lock(), False
            return Components(settings, on_lists)

        self.settings = settings
        self.file: Path | None = None
        self.loop_owner = LoopOwner(assemble)
        backends = self._components.backends.values()
        self.needs_vectors_for = [each.name for each in backends if each.needs_callers_vector]
        """The backends that search by vector and have no embedder."""
        self._is_closed = False

    @property
    def admission(self) -> Admission:
        return self._components.admission

    @property
    def _components(self) -> Components:
        return self.loop_owner.components

    @takes(SearchArguments)
    async def search(self, arguments: SearchArguments) -> SearchResponse:
        """Search every backend, and answer by the deadline with whatever arrived.

        Raises:
            InvalidQuery: An argument cannot be used.
            Overloaded: Too many other searches are running or waiting.
            SearchFailed: No backend answered, or a required one did not.
        """
        return await self._on_own_loop(partial(self._search, self._context_of(arguments)))

    @takes(SearchArguments)
    async def stream(self, arguments: SearchArguments) -> AsyncGenerator[SearchResponse]:
        """Search, and yield a whole response each time that a backend lands.

        The last has `is_final`, and is what `search` returns. Leaving early cancels the rest. The
        errors are those of `search`.
        """
        context, stream = replace(self._context_of(arguments), is_streamed=True), Stream()

        def take(components: Components) -> Awaitable[SearchResponse]:
            return stream.next(partial(self._search, context, components))

        try:
            while not (response := await self._on_own_loop(take)).is_final:
                yield response
        finally:
            await stream.aclose()
        yield response

    async def upsert(
        self,
        documents: Iterable[Mapping[str, Any]],
        *,
        scope: Mapping[str, Any] | None = None,
        within: Mapping[str, Any] | None = None,
        vectors: Sequence[Vector] | Mapping[str, Sequence[Vector]] | None = None,
        backends: Collection[str] | None = None,
        corpus: str | None = None,
        wait: bool = True,
    ) -> WriteResponse:
        """Add documents to every backend that can be written, each replacing any with its id.

        Args:
            documents: Dicts with an `id`, a `title` or `text` to search, and any other fields.
            scope: One value for each field. It is stamped on them, and ids are unique within it.
            within: What the writer may see, such as its groups. It restricts, and is not stamped.
            vectors: One for each document, in place of an embedder's; or a list for each backend.
            backends: The names of the backends to write. By default, all that can be.
            corpus: Which one to write, if there are several.
            wait: Whether the next search must see the change.

        Raises:
            InvalidQuery: The write was refused, and nothing was written.
            WriteFailed: It did not reach every backend. Repeating it is harmless, and finishes it.
        """

        def write(components: Components) -> Awaitable[WriteResponse]:
            targets = components.writes.targets(corpus, backends, scope, within)
            return components.writes.upsert(documents, scope, within, vectors, targets, wait)

        return await self._on_own_loop(write)

    async def get(
        self,
        ids: Iterable[str | int],
        *,
        scope: Mapping[str, Any] | None = None,
        fields: Collection[str] | None = None,
        backends: Collection[str] | None = None,
        corpus: str | None = None,
    ) -> list[Document]:
        """The documents with these ids that a search in the scope could see, in order.

        Raises:
            InvalidQuery: An argument cannot be used.
            SearchFailed: No backend answered.
        """

        def read(components: Components) -> Awaitable[list[Document]]:
            targets = components.writes.targets(corpus, backends, scope)
            return components.writes.get(ids, scope, fields, targets)

        return await self._on_own_loop(read)

    async def delete(
        self,
        ids: Iterable[str | int] | None = None,
        *,
        filter: Mapping[str, Any] | None = None,
        scope: Mapping[str, Any] | None = None,
        within: Mapping[str, Any] | None = None,
        erase: bool = False,
        backends: Collection[str] | None = None,
        corpus: str | None = None,
        wait: bool = True,
    ) -> WriteResponse:
        """Delete the scope's documents that have these ids, match the filter, or both.

        With `erase`, nothing of any deleted or replaced document stays in the embedded indexes'
        files. The other arguments and the errors are those of `upsert`.
        """

        def write(components: Components) -> Awaitable[WriteResponse]:
            targets = components.writes.targets(corpus, backends, scope, within)
            return components.writes.delete(ids, filter, scope, within, erase, targets, wait)

        return await self._on_own_loop(write)

    async def sync(
        self,
        source: str,
        *,
        backends: Collection[str] | None = None,
        prune: bool = False,
        corpus: str | None = None,
        scope: Mapping[str, Any] | None = None,
    ) -> SyncResponse:
        """Copy what is missing or different from the backend `source` to the others of its corpus.

        With `prune`, also delete what it lacks. `scope` is for backends with an index for each
        tenant. The other arguments and the errors are those of `upsert`.
        """
        return await self._on_own_loop(
            lambda components: components.writes.sync(source, corpus, backends, scope).run(prune)
        )

    async def _on_own_loop(self, work: Callable[[Components], Awaitable[T]]) -> T:
        if self._is_closed:
            raise BrokerError("this broker is closed")
        if not self.loop_owner.is_here():
            return await self.loop_owner.run(partial(self._on_own_loop, work))
        if not self._is_prepared:
            await self.prepare()
        return await work(self._components)

    def _context_of(self, arguments: SearchArguments) -> SearchContext:
        context = self._components.resolver.resolve(arguments)
        require_scope(context.scope, self.settings.scope.required)
        return context

    async def _search(
        self, context: SearchContext, components: Components, announce: Announce | None = None
    ) -> SearchResponse:
        arrived, backends = now(), components.backends_for(context)
        tenant = tenant_of(context.scope, self.settings.scope.required)
        may_wait = context.arguments.timeout is None
        with context.observer.span("search"):
            try:
                ticket = await components.admission.enter(
                    tenant, context.cost(), context.timeout, may_wait
                )
            except Overloaded:
                waited_ms = milliseconds(now() - arrived)
                context.observer.searched("overloaded", context.text, {}, {}, 0, waited_ms)
                raise
            try:
                return await pipeline.run(backends, context.admitted(arrived), announce)
            finally:
                components.admission.leave(ticket)

    async def prepare(self) -> None:
        """Load models and open indexes now. Otherwise the first search does, off the clock."""
        async with self._preparing:
            if not self._is_prepared:
                for plugin in self._components.plugins:
                    # The plug-in will fail again when it is asked, and be reported then.
                    with suppress(BackendError):
                        await contained(plugin.prepare())
                self._is_prepared = True

    async def aclose(self) -> None:
        """Close every connection. Closing twice is harmless."""
        if self._is_closed:
            return
        self._is_closed = True
        with anyio.CancelScope(shield=True):
            await self.loop_owner.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()
