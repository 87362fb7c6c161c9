"""Searching with a filter: repeating the search until every hit passes its recheck."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence

import msgspec

from search_broker.plugin import (
    BackendError,
    BackendQuery,
    Fault,
    Filter,
    StatusError,
    TooLong,
    Unenforceable,
    covers,
    matches,
    tests_in,
)
from search_broker_adapters.opensearch.clauses import Clause, all_of, any_of, terms, without
from search_broker_adapters.opensearch.filters import RECHECK, STALE, Translation, translate
from search_broker_adapters.opensearch.lookup import SchemaLookup
from search_broker_adapters.opensearch.reply import Hit, Reply
from search_broker_adapters.opensearch.schema import Schema

Search = Callable[[BackendQuery, Clause | None], Awaitable[Reply[Hit]]]

_MAX_ROUNDS = 4


class _Stale(BackendError):
    def __init__(self) -> None:
        super().__init__("the index's mapping changed during the search", Fault.UNAVAILABLE)


async def filtered(
    search: Search, query: BackendQuery, filter: Filter | None, schemas: SchemaLookup
) -> Reply[Hit]:
    if filter is None:
        return await search(query, None)
    schema = await schemas.for_filter(query.deadline)
    try:
        return await _search_rechecked(search, query, filter, schema)
    except TooLong:
        raise
    except (_Stale, StatusError) as error:
        # A field that has changed its type refuses values of the old one.
        if isinstance(error, StatusError) and error.status != 400:
            raise
    return await _search_rechecked(
        search, query, filter, await schemas.for_filter(query.deadline, schema)
    )


def translated(filter: Filter, schema: Schema) -> Translation:
    translation: Translation = schema.translations.get(filter, lambda: translate(filter, schema))
    return translation


async def _search_rechecked(
    search: Search, query: BackendQuery, filter: Filter, schema: Schema
) -> Reply[Hit]:
    clause, recheck_paths, _ = translated(filter, schema)
    if recheck_paths:
        query = _with_fields(query, [test.field for test in tests_in(filter)])
    for _ in range(_MAX_ROUNDS):
        reply = await search(query, clause)
        hits = reply.hits.hits
        wrong = [hit for hit in hits if hit.matched_queries and not _passes(hit, filter)]
        if not wrong:
            return reply
        # Dropping them without searching again would leave the list short.
        clause = without(clause, by_id(wrong))
    paths = ", ".join(map(repr, dict.fromkeys(recheck_paths)))
    raise Unenforceable(
        f"the index cannot tell many values of {paths} apart: filter with values of the stored "
        "type, or map them as double, date_nanos, or keyword with a higher `ignore_above`"
    )


def _passes(hit: Hit, filter: Filter) -> bool:
    if STALE in hit.matched_queries:
        raise _Stale
    needs_recheck = RECHECK in hit.matched_queries
    return not needs_recheck or matches(filter, msgspec.json.decode(hit.fields or b"{}"))


def _with_fields(query: BackendQuery, paths: Sequence[str]) -> BackendQuery:
    fields = None if query.fields is None else (*query.fields, *paths)
    omit = tuple(outer for outer in query.omit if not any(covers(outer, path) for path in paths))
    return msgspec.structs.replace(query, fields=fields, omit=omit)


def by_id(hits: Sequence[Hit]) -> Clause:
    ids = defaultdict(list)
    for hit in hits:
        ids[hit.index].append(hit.id)
    return any_of(all_of([terms("_index", [index]), terms("_id", ids[index])]) for index in ids)
