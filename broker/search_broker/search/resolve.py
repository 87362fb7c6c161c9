"""From a caller's arguments and the settings to a search's context."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, cast

import msgspec
from msgspec.structs import replace

from search_broker.model.errors import InvalidQuery
from search_broker.model.filter_syntax import parse_filter, parse_scope
from search_broker.ranking.fusion import check_weights
from search_broker.ranking.paging import Cursor, read_cursor
from search_broker.search import checks
from search_broker.search.arguments import ARGUMENTS, CorpusOptions, SearchArguments
from search_broker.search.context import SearchContext
from search_broker.search.federation.counts import counters
from search_broker.search.federation.layout import Layout
from search_broker.telemetry.observer import Observer

if TYPE_CHECKING:
    from search_broker.search.backend.backend import Backend
    from search_broker.search.stages.plan import Planner
    from search_broker.settings.schema import BrokerSettings

# The checksum has these as the context does, so that two ways of saying one thing agree.
_RESOLVED = {
    "query",
    "filter",
    "scope",
    "group_by",
    "backends",
    "weights",
    "vector",
    "variants",
    "fusion",
    "corpora",
    "boost",
}
_OTHERS = [each for each in ARGUMENTS if not each.about.may_change and each.name not in _RESOLVED]


class Resolver:
    def __init__(
        self,
        settings: BrokerSettings,
        observer: Observer,
        layout: Layout,
        backends: Mapping[str, Backend],
        planner: Planner,
    ) -> None:
        self._settings, self._observer, self._layout = settings, observer, layout
        self._embedders = {
            name: backend.settings.embedder
            for own, backend in backends.items()
            for name in (own, layout.list_of[own])
            if backend.adapter.needs_vector
        }
        self._can_count = {name for name, backend in backends.items() if backend.can_count}
        self._weights = {name: section.weight for name, section in settings.backends.items()}
        self._planner = planner

    def resolve(self, given: SearchArguments) -> SearchContext:
        settings, plan = self._settings, self._planner.plan(given)
        fields = loaded = cast(tuple[str, ...] | None, given.fields)
        if fields is not None:
            loaded = None if plan.fields is None else fields + plan.fields
        method, k = checks.fusion(given.fusion, settings.fusion.method, settings.fusion.k)
        corpora = {} if given.corpora is None else self._corpora(given.corpora)
        weights = self._weights_of(given, corpora)
        counts = given.total or given.facets
        context = SearchContext(
            arguments=given,
            settings=settings,
            layout=self._layout,
            observer=self._observer,
            plan=plan,
            text=given.query,
            variants=tuple([text for text in given.variants or () if text != given.query]),
            filter=None if given.filter is None else parse_filter(given.filter),
            filters={
                name: filter
                for name, own in corpora.items()
                if own.filter and (filter := parse_filter(own.filter))
            },
            caps={name: own.limit for name, own in corpora.items() if own.limit},
            counters=counters(weights, self._can_count, self._layout) if counts else frozenset(),
            scope={} if given.scope is None else parse_scope(given.scope),
            vectors={}
            if given.vector is None
            else self._layout.by_backend(
                checks.vectors(given.vector, self._embedders, checks.vector)
            ),
            weights=weights,
            method=method,
            k=k,
            group_by=settings.group_by if given.group_by is None else given.group_by or None,
            highlight=settings.highlight if given.highlight is None else given.highlight,
            cursor=Cursor(max(given.limit, settings.depth)),
            fields=fields,
            loaded_fields=loaded,
            window=max(given.limit, plan.window),
            timeout=cast(float | None, given.timeout) or settings.timeout,
        )
        if given.cursor is None:
            return context
        cursor = read_cursor(given.cursor, identity(context), context.depth, checks.MAX_LIMIT)
        return replace(context, cursor=cursor)

    def _corpora(self, given: object) -> dict[str, CorpusOptions]:
        if not isinstance(given, Mapping):
            given = dict.fromkeys(checks.names(given, "corpora"))
        if not given:
            raise InvalidQuery("corpora is empty: name at least one, or leave it out")
        corpora = {}
        for name, options in given.items():
            checks.require_known(name, self._layout.corpora, "corpora")
            try:
                corpora[name] = msgspec.convert({} if options is None else options, CorpusOptions)
            except msgspec.ValidationError as error:
                raise InvalidQuery(f"corpora: {name}: {error}") from None
        return corpora

    def _weights_of(self, given: SearchArguments, corpora: Collection[str]) -> Mapping[str, float]:
        """The weight of each backend that this search asks."""
        if given.backends is None and given.weights is None and not corpora:
            return self._weights
        layout, weights = self._layout, dict(self._weights)
        if given.weights is not None:
            weights |= layout.by_backend(checks.weights(given.weights, layout.lists))
        if given.backends is not None:
            checks.backend_names(given.backends, weights | layout.lists)
            named = layout.by_backend(dict.fromkeys(given.backends))
            weights = {name: weight for name, weight in weights.items() if name in named}
        if corpora:
            weights = {name: w for name, w in weights.items() if layout.corpus_of[name] in corpora}
            if not weights:
                raise InvalidQuery("none of these backends is in these corpora")
        try:
            check_weights(list(weights.values()))
        except ValueError as error:
            raise InvalidQuery(f"weights: {error}") from None
        return weights


def identity(search: SearchContext) -> bytes:
    """Everything that must be the same on every page. An argument left out adds nothing."""
    scope = sorted((field, sorted(map(repr, values))) for field, values in search.scope.items())
    lists = (search.text, search.filter, scope, search.group_by, search.weights, search.vectors)
    others = [
        (name, value)
        for name, default, _, _ in _OTHERS
        if (value := getattr(search.arguments, name)) != default
    ]
    others += sorted(search.filters.items())
    if search.plan.identity:
        others.append(("boost", search.plan.identity))
    return msgspec.msgpack.encode((lists, (search.variants, search.method, search.k), *others))
