"""A search in one backend's own field names."""

from search_broker.model.contracts import BackendQuery, Counting
from search_broker.model.errors import Unenforceable
from search_broker.model.filter_syntax import restricted
from search_broker.model.filters import Value, paths_in, renamed
from search_broker.search.backend.engine import Engine
from search_broker.search.checks import MAX_LIMIT
from search_broker.search.context import SearchContext
from search_broker.search.federation.counts import values_to_ask


def translate(context: SearchContext, engine: Engine, deadline: float) -> BackendQuery:
    documents = engine.documents

    def filtered_path(name: str) -> str:
        if not (engine.adapter.enforces_filters or engine.verifies):
            raise Unenforceable("this backend takes no filter or scope")
        path = documents.naming.stored(name)
        if documents.naming.is_packed(path):
            raise Unenforceable(f"{name!r} is stored inside a JSON string")
        if not documents.can_verify(path):
            raise Unenforceable(f"{name!r} is not among the fields that it `returns`")
        return path

    filter = context.filter_of(engine.settings.corpus_name)
    filter = filter and renamed(filter, filtered_path)
    scope: dict[str, tuple[Value, ...]] = {}
    for name, values in context.scope.items():
        if (
            name not in engine.unfiltered
            and scope.setdefault(filtered_path(name), values) != values
        ):
            raise Unenforceable(f"{name!r} is in the scope under two names")
    whole = restricted(filter, scope) if scope else filter
    fields = documents.paths_to_load(context.loaded_fields, context.group_by)
    if fields is not None and whole and engine.verifies:
        fields = tuple(dict.fromkeys(fields + paths_in(whole)))
    # What the broker has to verify was counted without the filter, other tenants and all.
    counts = engine.guard.name in context.counters and not (whole and engine.settings.verifies())
    return BackendQuery(
        text=context.text,
        # Twice as many chunks usually hold enough groups, which saves asking again.
        limit=min(2 * context.depth, MAX_LIMIT) if context.group_by else context.depth,
        vector=context.vectors.get(engine.guard.name),
        filter=whole,
        scope=scope,
        callers_filter=filter,
        highlight=context.highlight,
        fields=fields,
        omit=documents.paths_to_omit(
            documents.paths_to_load(context.fields, None) if fields is None else fields
        ),
        counting=_counting(context, engine) if counts else None,
        deadline=deadline,
    )


def _counting(context: SearchContext, engine: Engine) -> Counting:
    naming = engine.documents.naming
    paths = dict.fromkeys(map(naming.stored, context.arguments.facets or ()))
    return Counting(tuple(p for p in paths if not naming.is_packed(p)), values_to_ask(context))
