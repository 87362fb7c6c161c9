"""Which backends a caller's `corpus` and `backends` mean."""

from collections.abc import Iterator, Mapping, Sequence

from search_broker.model.errors import InvalidQuery
from search_broker.model.writing import Writable
from search_broker.search import checks
from search_broker.search.backend.backend import Backend
from search_broker.search.federation.layout import Layout
from search_broker.settings.services import BackendSettings


def holding(settings: BackendSettings) -> tuple[str, str]:
    """Equal where an id means the same document. Prefixes may share a corpus for ranking alone."""
    return settings.corpus_name, settings.id_prefix


class Chooser:
    def __init__(self, backends: Mapping[str, Backend], layout: Layout) -> None:
        self._backends, self._layout = backends, layout
        self._writable = [each for each in backends.values() if isinstance(each.adapter, Writable)]

    def choose(self, corpus: object, names: object) -> list[Backend]:
        named = self._named(names)
        chosen = [each for each in named if corpus in (None, each.corpus)]
        chosen = chosen or [each for each in named if each.settings.id_prefix == corpus]
        if len({each.corpus for each in chosen}) != 1:
            corpora = list(dict.fromkeys(each.corpus for each in named))
            raise InvalidQuery(f"corpus must be one of {corpora}")
        if len(prefixes := list(dict.fromkeys(each.settings.id_prefix for each in chosen))) > 1:
            raise InvalidQuery(
                f"corpus must be one of {prefixes}, since the backends of {chosen[0].corpus!r} "
                "hold different documents under each id_prefix"
            )
        return chosen

    def peers(self, backend: Backend) -> list[Backend]:
        """Those that can be written, and hold the same documents."""
        own = holding(backend.settings)
        return [each for each in self._writable if holding(each.settings) == own]

    def siblings(self, chosen: Sequence[Backend]) -> Iterator[tuple[Backend, Backend]]:
        """Each other shard, with the chosen one of its index. A document goes to one shard."""
        for shard in chosen:
            for other in self._shards_of(whole := self._layout.list_of[shard.name]):
                if other in chosen and other is not shard:
                    raise InvalidQuery(
                        f"{shard.name!r} and {other.name!r} are shards of {whole!r}, and a "
                        "document goes in one: `backends` must say which"
                    )
                if other is not shard:
                    yield other, shard

    def for_sync(
        self, source: object, corpus: object, names: object
    ) -> tuple[Backend, list[Backend], list[Backend]]:
        """The source, the backends to write, and all that hold the same documents."""
        origin = self.choose(corpus, [source])[0]
        everyone = self.peers(origin)
        others = [b for b in (everyone if names is None else self._named(names)) if b is not origin]
        for each in (origin, *others):
            if each not in everyone:
                raise InvalidQuery(f"backend {each.name!r} is not in the corpus of {source!r}")
            if each.settings.shard_of or len(self._layout.lists[each.name]) > 1:
                raise InvalidQuery(
                    f"backend {each.name!r} is a shard, and sync cannot tell which documents "
                    "belong in it: sync only backends that hold the whole corpus"
                )
        if not others:
            raise InvalidQuery(f"there is no backend but {source!r} to write to")
        return origin, others, everyone

    def _named(self, given: object) -> list[Backend]:
        """A backend's name means that one alone, even if others are shards of it."""
        chosen = self._writable
        if given is not None:
            known = {**self._layout.lists, **{name: [name] for name in self._backends}}
            given = checks.backend_names(checks.names(given, "backends"), known)
            names = {each for name in given for each in known[name]}
            if others := names - {backend.name for backend in chosen}:
                kind = self._backends[name := min(others)].settings.type
                raise InvalidQuery(f"backend {name!r}, as its type, {kind}, cannot be written to")
            chosen = [backend for backend in chosen if backend.name in names]
        if not chosen:
            raise InvalidQuery("no backend can be written to")
        return chosen

    def _shards_of(self, whole: str) -> list[Backend]:
        return [each for each in self._writable if self._layout.list_of[each.name] == whole]
