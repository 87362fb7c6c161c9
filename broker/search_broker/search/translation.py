"""A request in one backend's own field names."""

from search_broker.model.contracts import Adapter, BackendQuery, Vector
from search_broker.model.errors import Unenforceable
from search_broker.model.filter_syntax import restricted
from search_broker.model.filters import Value, renamed
from search_broker.search.documents import Documents
from search_broker.search.request import MAX_LIMIT, Request


def translate(
    request: Request, vector: Vector | None, deadline: float, adapter: Adapter, documents: Documents
) -> BackendQuery:
    def filtered_path(name: str) -> str:
        if not adapter.enforces_filters:
            raise Unenforceable("this backend takes no filter or scope")
        path = documents.naming.stored(name)
        if documents.naming.is_packed(path):
            raise Unenforceable(f"{name!r} is stored inside a JSON string")
        return path

    filter = request.filter and renamed(request.filter, filtered_path)
    scope: dict[str, tuple[Value, ...]] = {}
    for name, values in request.scope.items():
        if scope.setdefault(filtered_path(name), values) != values:
            raise Unenforceable(f"{name!r} is in the scope under two names")
    fields = documents.paths_to_load(request.loaded_fields, request.group_by)
    return BackendQuery(
        text=request.text,
        # Twice as many chunks usually hold enough groups, which saves asking again.
        limit=min(2 * request.depth, MAX_LIMIT) if request.group_by else request.depth,
        vector=vector,
        filter=restricted(filter, scope) if scope else filter,
        scope=scope,
        callers_filter=filter,
        highlight=request.highlight,
        fields=fields,
        omit=documents.paths_to_omit(fields),
        deadline=deadline,
    )
