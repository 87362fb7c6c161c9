"""What the retrievers share: narrowing a search, running it, and taking its hits apart."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self, TypeVar

import msgspec

from search_broker.blocking import BlockingBroker
from search_broker.broker import Broker
from search_broker.integrations.scores import scores_in_order
from search_broker.model.errors import InvalidQuery
from search_broker.model.filter_syntax import Scope, parse_filter, parse_scope
from search_broker.model.filters import OneOf, matches
from search_broker.model.paths import pop_at, value_at
from search_broker.model.results import Hit, SearchResponse
from search_broker.search.arguments import ARGUMENTS

T = TypeVar("T")
OnResponse = Callable[[SearchResponse], object]

BOOKKEEPING = "search_broker"
_ARGUMENTS = {argument.name for argument in ARGUMENTS} - {"query"}


class Retrieved(list[T]):
    """A framework's documents, with the response that they came from."""

    response: SearchResponse

    @property
    def degraded(self) -> bool:
        return self.response.degraded


class Passage(NamedTuple):
    id: str
    """Unique among corpora, since frameworks merge documents that have one id."""
    text: str
    score: float
    metadata: dict[str, Any]
    bookkeeping_key: str
    """The key of `metadata` that the broker added."""


@dataclass(frozen=True)
class Retrieval:
    """A search that lacks only its query."""

    blocking: BlockingBroker
    text_field: str
    on_response: OnResponse | None
    arguments: Mapping[str, Any]

    @classmethod
    def of(
        cls, broker: Broker | BlockingBroker, text_field: str, on_response: OnResponse | None = None
    ) -> Self:
        return cls(BlockingBroker(broker), text_field, on_response, {})

    def narrowed(self, **arguments: Any) -> Self:
        """A filter or scope is added to the present one. Any other argument replaces its own."""
        if unknown := arguments.keys() - _ARGUMENTS:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        merged = dict(self.arguments)
        for name, value in arguments.items():
            if value is None or (name == "filter" and parse_filter(value) is None):
                continue
            if name == "scope":
                value = _within(merged.get(name, {}), parse_scope(value))
            elif name == "filter" and name in merged:
                value = {"$and": [merged[name], value]}
            merged[name] = value
        return replace(self, arguments=merged)

    def run(self, query: str, convert: Callable[[Passage], T]) -> Retrieved[T]:
        return self._converted(self.blocking.search(query, **self.arguments), convert)

    async def arun(self, query: str, convert: Callable[[Passage], T]) -> Retrieved[T]:
        search = partial(self.blocking.broker.search, query, **self.arguments)
        response = await self.blocking.run(search)
        return self._converted(response, convert)

    def _converted(self, response: SearchResponse, convert: Callable[[Passage], T]) -> Retrieved[T]:
        if self.on_response:
            self.on_response(response)
        scores = scores_in_order(response.hits, self.blocking.broker.settings)
        passages = list(map(partial(self._passage, response.degraded), response.hits, scores))
        if not any(p.text for p in passages) and any(hit.fields for hit in response.hits):
            warnings.warn(f"no hit has text in {self.text_field!r}: set text_field", stacklevel=1)
        documents = Retrieved(map(convert, passages))
        documents.response = response
        return documents

    @cached_property
    def _named_corpora(self) -> frozenset[str]:
        """Those whose ids may collide. An `id_prefix` is already a part of each id."""
        backends = self.blocking.broker.settings.backends.values()
        if len({each.corpus_name for each in backends}) == 1:
            return frozenset()
        return frozenset(each.corpus for each in backends if each.corpus)

    def _passage(self, degraded: bool, hit: Hit, score: float) -> Passage:
        # `pop_at` reaches into nested fields, which the response must keep.
        metadata = msgspec.to_builtins(hit.fields) if "." in self.text_field else dict(hit.fields)
        text = value_at(metadata, self.text_field)
        if isinstance(text, list) and all(isinstance(part, str) for part in text):
            text = "\n".join(text)
        if isinstance(text, str):
            pop_at(metadata, self.text_field)
            text = hit.passage(self.text_field) if hit.neighbours else text
        else:
            text = ""
        key = BOOKKEEPING
        while key in metadata:
            key = f"_{key}"
        metadata[key] = {
            "score": score,
            "fused_score": hit.score,
            "sources": msgspec.to_builtins(hit.sources),
            "degraded": degraded,
        }
        if hit.rerank_score is not None:
            metadata[key]["rerank_score"] = hit.rerank_score
        if hit.highlights:
            metadata[key]["highlights"] = hit.highlights
        if hit.corpus:
            metadata[key] |= {"corpus": hit.corpus, "id": hit.id}
        id = f"{hit.corpus}:{hit.id}" if hit.corpus in self._named_corpora else hit.id
        return Passage(id, text, score, metadata, key)


def _within(fixed: Scope, asked: Scope) -> Scope:
    """What both scopes allow."""
    scope = {**fixed, **asked}
    for field in fixed.keys() & asked.keys():
        allowed = OneOf("value", fixed[field])
        scope[field] = tuple(value for value in asked[field] if matches(allowed, {"value": value}))
        if asked[field] and not scope[field]:
            raise InvalidQuery(f"scope: {field!r} is outside the retriever's own scope")
    return scope
