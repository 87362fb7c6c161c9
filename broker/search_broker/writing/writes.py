"""`upsert`, `get` and `delete`: from a caller's arguments to a corpus's backends."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, contextmanager, suppress
from functools import partial
from typing import Any, cast

from search_broker.model.errors import BackendError, InvalidQuery
from search_broker.model.filter_syntax import Scope, parse_filter, parse_scope, restricted
from search_broker.model.results import Document, WriteResponse
from search_broker.model.writing import Record, Selection, Writable
from search_broker.resilience.admission import Admission
from search_broker.search import checks
from search_broker.search.backend.backend import Backend
from search_broker.search.context import cost_of, tenant_of
from search_broker.search.federation.layout import Layout
from search_broker.settings.schema import BrokerSettings
from search_broker.telemetry.logs import warn
from search_broker.telemetry.secrets import Scrubber
from search_broker.writing.choosing import Chooser
from search_broker.writing.commits import Commits
from search_broker.writing.corpus import Corpus
from search_broker.writing.embedding import DocumentEmbedder
from search_broker.writing.kinds import kinds_of
from search_broker.writing.lookup import find_by_id, look_up
from search_broker.writing.model_watch import ModelWatch
from search_broker.writing.ownership import require_one_owner_each, require_unshared
from search_broker.writing.patience import INTERACTIVE, Patience
from search_broker.writing.records import (
    batches,
    content_of,
    id_text,
    records_of,
    require_single,
    stamp_for,
)
from search_broker.writing.round import Round
from search_broker.writing.sync import Sync
from search_broker.writing.targets import Target
from search_broker.writing.vectors import Ready


class Writes:
    """Stores are opened when they are first needed, and kept."""

    def __init__(
        self,
        settings: BrokerSettings,
        backends: Mapping[str, Backend],
        admission: Admission,
        scrub: Scrubber,
    ) -> None:
        self.patience: Patience = INTERACTIVE
        """A long job changes this before its first write."""
        self._settings, self._backends, self._scrub = settings, backends, scrub
        self._admission = admission
        self._chooser = Chooser(backends, Layout(settings.backends))
        self._required = settings.scope.required
        self._commits = Commits()
        self._embedders: dict[str, DocumentEmbedder] = {}
        for backend in backends.values():
            backend.on_tenant = self._watch
            self._watch(backend)

    async def upsert(
        self,
        documents: object,
        scope: object,
        within: object,
        vectors: object,
        targets: Sequence[Target],
        wait: bool,
    ) -> WriteResponse:
        given, limits = require_single(_scope(scope)), _scope(within)
        corpus = self.corpus_to_fill(targets, {**limits, **given})
        corpus.require_own_names()
        stamp = stamp_for(given, await corpus.kinds() if given else {})
        records = records_of(documents, stamp, corpus.required)
        ready = _ready(vectors, len(records), targets)
        if not records:  # With no vector to take its size from, such a backend cannot be made yet.
            corpus = self.corpus([t for t in targets if not t.backend.needs_callers_vector])
        parts, kinds, start = list(batches(records, content_of)) or [[]], kinds_of(records), 0
        for part in parts[1:]:  # The first is checked as it is written.
            await corpus.check(part, limits)
        has_plain_writer = not all(target.can_find for target in targets)
        with _logging_repairs(targets):
            for part in parts:
                rows = {target: each[start : start + len(part)] for target, each in ready.items()}
                commits = has_plain_writer or (wait and part is parts[-1])
                await corpus.put(part, ready=rows, kinds=kinds, within=limits, wait=commits)
                start += len(part)
        return corpus.require_whole(len(records))

    async def get(
        self, ids: object, scope: object, fields: object, targets: Sequence[Target]
    ) -> list[Document]:
        given = checks.require_scope(_scope(scope), self._required)
        wanted = None if fields is None else checks.fields(fields, "fields")
        stores = [target for target in targets if target.can_find]
        if not stores:
            raise InvalidQuery("none of these backends can look a document up by its id")
        asked, timeout = _ids(ids), self._settings.timeout
        tenant, cost = tenant_of(given, self._required), cost_of(len(asked))
        ticket = await self._admission.enter(tenant, cost, timeout, may_wait=True)
        try:
            return await look_up(stores, asked, given, wanted, timeout, self._scrub)
        finally:
            self._admission.leave(ticket)

    async def delete(
        self,
        ids: object,
        filter: object,
        scope: object,
        within: object,
        erase: bool,
        targets: Sequence[Target],
        wait: bool,
    ) -> WriteResponse:
        given, limits = require_single(_scope(scope)), _scope(within)
        checks.require_scope({**limits, **given}, self._required)
        wanted = None if ids is None else _ids(ids)
        test = None if filter is None else parse_filter(filter)
        if wanted is None and test is None:
            raise InvalidQuery("delete needs ids, or a filter with a test in it")
        if loaders := [target.name for target in targets if not target.can_find]:
            raise InvalidQuery(f"{loaders[0]!r} cannot delete: leave it out with `backends`")
        refusals: list[InvalidQuery] = []

        def key_of(target: Target, record: Record) -> str:
            record = target.with_tenant(record)
            try:
                require_unshared(record, given)
                require_unshared(record, limits)
            except InvalidQuery as refusal:
                refusals[:] = refusals or [refusal]
            return record.id

        async def keys_in(target: Target) -> list[tuple[str, str]]:
            whole = target.restricted(target.restricted(test, given), limits)
            key = partial(key_of, target)
            if wanted is not None:
                return [(id, key(r)) for id, r in await find_by_id(target, wanted, whole)]
            keys = await target.find(Selection(filter=whole), key, fields=bool(given or limits))
            return [(each, each) for each in keys]

        async def choose(round: Round) -> dict[Target, list[str]]:
            found = await round.each(keys_in)
            for each in found.values():
                require_one_owner_each(each)
            if refusals:
                raise refusals.pop()
            return {t: list(dict.fromkeys(key for _, key in each)) for t, each in found.items()}

        corpus = self.corpus(targets)
        corpus.require_own_names()
        with _logging_repairs(targets):
            return corpus.require_whole(
                await corpus.remove(choose, erase=erase, wait=wait or erase)
            )

    def sync(self, source: object, corpus: object, backends: object, scope: object = None) -> Sync:
        given = require_single(_scope(scope))
        configured, others, everyone = self._chooser.for_sync(source, corpus, backends)
        origin, *targets = (self._target(each.for_scope(given)) for each in (configured, *others))
        if not origin.can_find:
            raise InvalidQuery(f"backend {source!r} cannot list its documents, so it is no source")
        for target in targets:  # It would lose the documents of other scopes, or be given them.
            if wider := given.keys() - target.backend.tenant.keys():
                raise InvalidQuery(
                    f"scope: backend {target.name!r} has no index for each {min(wider)!r}, and "
                    "sync fills whole indexes: leave it out with `backends`"
                )
        rest = {name: each for name, each in given.items() if name not in origin.backend.tenant}
        lenders = self._usable(everyone, given)
        return Sync(origin, self.corpus(targets), lenders, restricted(None, rest))

    def corpus(self, targets: Sequence[Target]) -> Corpus:
        return Corpus(targets, self._commits, self._required, self._scrub)

    def corpus_to_fill(self, targets: Sequence[Target], scope: Scope) -> Corpus:
        """For adding documents, which must then be in no other shard."""
        siblings = {
            sibling: self._target(shard.for_scope(scope))
            for backend, shard in self._chooser.siblings([self._backends[t.name] for t in targets])
            if (sibling := self._target(backend.for_scope(scope))).can_find
        }
        return Corpus(targets, self._commits, self._required, self._scrub, siblings)

    def targets(
        self, corpus: object, backends: object, scope: object = None, within: object = None
    ) -> list[Target]:
        """The backends that can be written, of one corpus, each on the scope's own index."""
        chosen, given = self._chooser.choose(corpus, backends), {**_scope(within), **_scope(scope)}
        return [self._target(backend.for_scope(given)) for backend in chosen]

    def stores_of(self, backend: Backend, scope: Scope) -> list[Target]:
        """Those that hold the same documents as this backend, and can look one up."""
        return [each for each in self._usable(self._chooser.peers(backend), scope) if each.can_find]

    async def aclose(self) -> None:
        opened = [each for b in self._backends.values() for each in (b, *b.tenants_alive())]
        for backend in opened:
            if backend.embedding and isinstance(watch := backend.embedding.watch, ModelWatch):
                await watch.aclose()
        await self._commits.aclose()
        async with AsyncExitStack() as closing:
            for backend in opened:
                if backend.target:
                    closing.push_async_callback(backend.target.store.aclose)

    def _watch(self, backend: Backend) -> None:
        if backend.embedding and isinstance(backend.adapter, Writable):
            backend.embedding.watch = ModelWatch(backend, self._target)

    def _usable(self, backends: Iterable[Backend], scope: Scope) -> list[Target]:
        targets = []
        for backend in backends:
            with suppress(InvalidQuery):
                targets.append(self._target(backend.for_scope(scope)))
        return targets

    def _target(self, backend: Backend) -> Target:
        if backend.target is None:
            embedder = None
            if backend.embedder and (name := backend.settings.embedder):
                plugin, prefix = (
                    backend.embedder.guard.plugins[0],
                    self._settings.embedders[name].document_prefix,
                )
                made = DocumentEmbedder(name, plugin, prefix, self.patience)
                embedder = self._embedders.setdefault(name, made)
            try:
                backend.target = Target(backend, embedder, self.patience)
            except BackendError as error:
                raise InvalidQuery(f"backend {backend.name!r}: {error.reason}") from None
        return cast(Target, backend.target)


@contextmanager
def _logging_repairs(targets: Sequence[Target]) -> Iterator[None]:
    """What was lost may be other tenants', so the operator is told, and not the caller."""
    try:
        yield
    finally:
        for target in targets:
            for note in target.store.notes():
                warn("an index was repaired", backend=target.name, note=note)


def _scope(value: object) -> Scope:
    return {} if value is None else parse_scope(value)


def _ids(value: object) -> list[str]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise InvalidQuery(f"ids must be a list of ids, not {type(value).__name__}")
    try:
        return list(dict.fromkeys(map(id_text, value)))
    except InvalidQuery as error:
        raise InvalidQuery(f"ids: one {error}") from None


def _ready(value: Any, count: int, targets: Sequence[Target]) -> Ready:
    """Hand the caller's vectors to the backends that they can be meant for."""
    by_name = {target.name: target for target in targets if target.needs_vector}
    embedders = {name: target.backend.settings.embedder for name, target in by_name.items()}
    if value is not None and not by_name:
        raise InvalidQuery("vectors were given, but none of these backends stores vectors")
    given = {} if value is None else checks.vectors(value, embedders, partial(_matrix, count))
    for name, embedder in embedders.items():
        if count and not embedder and name not in given:
            raise InvalidQuery(f"backend {name!r} needs vectors: pass them, or set `embedder`")
    return {by_name[name]: matrix for name, matrix in given.items()}


def _matrix(count: int, value: Any) -> list[Any]:
    if isinstance(value, str) or not hasattr(value, "__len__") or len(value) != count:
        raise InvalidQuery(f"vectors must be a list with one for each of the {count} documents")
    rows = list(map(checks.vector, value))
    if len(set(map(len, rows))) > 1 or not all(map(any, rows)):
        raise InvalidQuery("vectors must all have one length, and none may be all zeros")
    return rows
