"""A function `(query, texts) -> scores` as a reranker."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any

from search_broker.functions.calling import Caller, require_two_parameters
from search_broker.model.contracts import Reranker
from search_broker.model.errors import BackendError


class FunctionReranker(Reranker):
    batch_size = 1000  # the widest window, since some models compare the texts

    def __init__(self, function: Callable[..., Any]) -> None:
        require_two_parameters(function, "rerank: the function must take `(query, texts)`")
        self._caller = Caller(function)

    async def score(self, query: str, texts: Sequence[str]) -> Sequence[float | None]:
        scores = await self._caller.call(_read, query, list(texts))
        if len(scores) != len(texts):
            raise BackendError(f"returned {len(scores)} scores for {len(texts)} texts")
        return scores

    async def aclose(self) -> None:
        self._caller.close()


def _read(returned: Any) -> list[float | None]:
    if isinstance(returned, Iterable) and not isinstance(returned, str | Mapping | Set):
        scores = list(returned)
        with suppress(TypeError, ValueError):
            return [None if score is None else float(score) for score in scores]
    raise BackendError("returned something other than a list of numbers")
