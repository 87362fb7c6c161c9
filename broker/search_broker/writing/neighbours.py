"""The chunks on either side of each hit, so that a prompt can have the passage around it."""

import asyncio
import re
from collections.abc import Callable, Iterator, Sequence

from search_broker.model.filter_syntax import Scope
from search_broker.model.keys import split_key
from search_broker.model.results import Neighbour
from search_broker.model.writing import Record
from search_broker.search.backend.backend import Backend
from search_broker.search.context import SearchContext
from search_broker.search.outcome import Outcome
from search_broker.search.results import ResultSet
from search_broker.search.stages.stage import Stage
from search_broker.writing.choosing import holding
from search_broker.writing.lookup import find_in_shards, indexes_of
from search_broker.writing.targets import Target

_CHUNK_ID = re.compile(r"(.+)#(0|[1-9][0-9]{0,8})", re.DOTALL)


class Neighbours(Stage):
    """`stores_of` gives the backends that can look up the documents which one has found."""

    window, fields, ranks = 0, (), False

    def __init__(self, stores_of: Callable[[Backend, Scope], Sequence[Target]]) -> None:
        self._stores_of = stores_of

    def applies_to(self, results: ResultSet, context: SearchContext) -> bool:
        return bool(context.arguments.neighbours)

    async def apply(self, results: ResultSet, context: SearchContext) -> Outcome:
        groups: dict[tuple[str, str], tuple[Backend, dict[str, str]]] = {}
        for key in results.page():
            answer, candidate = results.holders(key)[0]
            backend = answer.backend
            chunk = backend.documents.key_of(candidate)
            if _CHUNK_ID.fullmatch(split_key(chunk)[0]):
                groups.setdefault(holding(backend.settings), (backend, {}))[1][key] = chunk
        outcome = Outcome()
        for backend, chunks in groups.values():
            outcome += await self._add(backend, chunks, results, context)
        return outcome

    async def _add(
        self, finder: Backend, chunks: dict[str, str], results: ResultSet, context: SearchContext
    ) -> Outcome:
        reach = context.arguments.neighbours
        filter, scope = context.filter_of(finder.corpus), context.scope
        ids = list({id: None for chunk in chunks.values() for _, id in _around(chunk, reach)})
        answered = {answer.name for answer in results.answers if answer.lists}
        indexes = indexes_of(self._stores_of(finder, scope))
        stored: dict[str, tuple[Record, Target]] = {}
        failure = Outcome(0, "skipped", "no backend can look a chunk up by its id")
        for shards in sorted(indexes, key=lambda each: any(s.name not in answered for s in each)):
            found, errors = await find_in_shards(shards, ids, filter, scope, context.timeout)
            stored |= {
                id + split_key(record.id)[1]: (record, target)
                for id, record, target in found
                if _is_chunk(id, record, target)
            }
            failure = next((Outcome.of(e, shard.name) for shard, e in errors.items()), Outcome())
            if not errors:
                break
        for key, chunk in chunks.items():
            owner, near = split_key(chunk)[1], results.neighbours.setdefault(key, [])
            for offset, id in _around(chunk, reach):
                if id + owner in stored:
                    record, target = stored[id + owner]
                    fields = target.backend.documents.fields(record.fields, context.fields)
                    near.append(Neighbour(finder.settings.id_prefix + id, fields, offset))
            await asyncio.sleep(0)  # A long page must not stall other searches.
        return Outcome(len(stored)) + failure


def _around(chunk: str, reach: int) -> Iterator[tuple[int, str]]:
    """The offset and id of each chunk that may lie near this one."""
    parent, _, number = split_key(chunk)[0].rpartition("#")
    for offset in range(-min(reach, int(number)), reach + 1):
        if offset:
            yield offset, f"{parent}#{int(number) + offset}"


def _is_chunk(id: str, record: Record, target: Target) -> bool:
    """`ticket#4` is no part of `ticket#5`, unless it names `ticket` as its parent."""
    if record.chunk_of:
        return True
    parent = target.backend.documents.fields(record.fields, ("parent",)).get("parent")
    return str(parent) == id.rpartition("#")[0]
