"""The chunks on either side of each hit, so that a prompt can have the passage around it."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from search_broker.model.errors import BackendError
from search_broker.model.filter_syntax import restricted
from search_broker.model.keys import split_key
from search_broker.model.results import Neighbour
from search_broker.model.writing import Record
from search_broker.search.context import SearchContext
from search_broker.search.outcome import Outcome
from search_broker.search.results import ResultSet
from search_broker.search.stages.stage import Stage
from search_broker.writing.lookup import find_by_id
from search_broker.writing.targets import Target

_CHUNK_ID = re.compile(r"(.+)#(0|[1-9][0-9]{0,8})", re.DOTALL)


class Neighbours(Stage):
    """`stores_of` gives the backends of a corpus that can look a document up."""

    window, fields, ranks = 0, (), False

    def __init__(self, stores_of: Callable[[str], Sequence[Target]]) -> None:
        self._stores_of = stores_of

    def applies_to(self, results: ResultSet, context: SearchContext) -> bool:
        return bool(context.arguments.neighbours)

    async def apply(self, results: ResultSet, context: SearchContext) -> Outcome:
        chunks: dict[str, dict[str, str]] = defaultdict(dict)
        for key in results.page():
            answer, candidate = results.holders(key)[0]
            chunk = answer.backend.documents.key_of(candidate)
            if _CHUNK_ID.fullmatch(split_key(chunk)[0]):
                chunks[answer.backend.corpus][key] = chunk
        outcome = Outcome()
        for corpus, of_corpus in chunks.items():
            outcome += await self._add(corpus, of_corpus, results, context)
        return outcome

    async def _add(
        self, corpus: str, chunks: dict[str, str], results: ResultSet, context: SearchContext
    ) -> Outcome:
        reach, filter = (
            context.arguments.neighbours,
            restricted(context.filter_of(corpus), context.scope),
        )
        ids = list({id: None for chunk in chunks.values() for _, id in _around(chunk, reach)})
        answered = {answer.name for answer in results.answers if answer.lists}
        outcome = Outcome(0, "skipped", "no backend can look a chunk up by its id")
        for target in sorted(self._stores_of(corpus), key=lambda each: each.name not in answered):
            try:
                found = await find_by_id(target, ids, filter)
            except BackendError as error:
                outcome = Outcome.of(error, target.name)
                continue
            stored = {id + split_key(r.id)[1]: r for id, r in found if _is_chunk(id, r, target)}
            read = target.backend.documents.fields
            for key, chunk in chunks.items():
                owner = split_key(chunk)[1]
                results.neighbours[key] = [
                    Neighbour(
                        target.backend.settings.id_prefix + id,
                        read(record.fields, context.fields),
                        offset,
                    )
                    for offset, id in _around(chunk, reach)
                    if (record := stored.get(id + owner))
                ]
                await asyncio.sleep(0)  # A long page must not stall other searches.
            return Outcome(len(stored))
        return outcome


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
