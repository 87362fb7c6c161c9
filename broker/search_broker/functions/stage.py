"""A function `(query, hits) -> hits` as a stage."""

from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any

import msgspec

from search_broker.functions.calling import Caller, require_two_parameters
from search_broker.model.errors import BackendError
from search_broker.model.results import Hit
from search_broker.search.context import SearchContext
from search_broker.search.results import ResultSet
from search_broker.search.stages.stage import Stage


class FunctionStage(Stage):
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        require_two_parameters(function, f"stages: {name} must take `(query, hits)`")
        self._caller = Caller(function)

    async def apply(self, results: ResultSet, context: SearchContext) -> None:
        window = results.keys[: self.window]
        hits = await results.hits(window)
        for hit in hits:  # A copy, since a function that is late runs on after the search.
            hit.fields = msgspec.to_builtins(hit.fields)
        # Two hits can show one id, so a hit is known by its id only if it is a new object.
        keys: dict[object, str] = {id(hit): key for hit, key in zip(hits, window, strict=True)}
        keys |= {hit.id: key for hit, key in zip(hits[::-1], window[::-1], strict=True)}
        returned = await self._caller.call(_read, context.text, list(hits))
        try:
            kept = [keys.get(id(hit)) or keys[hit.id] for hit in returned]
        except KeyError:
            raise BackendError("returned a hit that it was not given") from None
        results.keys[: len(window)] = dict.fromkeys(kept)

    async def aclose(self) -> None:
        self._caller.close()


def _read(returned: Any) -> list[Hit]:
    if isinstance(returned, Iterable) and not isinstance(returned, str | Mapping | Set):
        hits = list(returned)
        if all(isinstance(hit, Hit) for hit in hits):
            return hits
    raise BackendError(f"returned {type(returned).__name__}, not a list of its hits")
