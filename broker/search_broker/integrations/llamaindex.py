"""The broker as a LlamaIndex retriever."""

# ruff: noqa: E402

from collections.abc import Mapping
from copy import copy
from typing import Any, Self

from search_broker.integrations.extras import require

require("llama_index", "llamaindex")

from llama_index.core.callbacks import CallbackManager
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import (
    NodeRelationship,
    NodeWithScore,
    QueryBundle,
    RelatedNodeInfo,
    TextNode,
)
from llama_index.core.settings import Settings
from llama_index.core.vector_stores import FilterCondition, MetadataFilter, MetadataFilters

from search_broker.blocking import BlockingBroker
from search_broker.broker import Broker
from search_broker.integrations.comparisons import comparison
from search_broker.integrations.retrieval import BOOKKEEPING, OnResponse, Passage, Retrieval

Filters = MetadataFilters | Mapping[str, Any] | None


class BrokerRetriever(BaseRetriever):
    """The result of `retrieve` has `.degraded`. For one request's filters, use `narrowed`.

    Args:
        filters: `MetadataFilters`, or a filter in the broker's syntax.
        text_field: The field that becomes a node's text. The others become its metadata.
        on_response: Called with each `SearchResponse`, for engines that hide the result.
        search_kwargs: Other arguments of `Broker.search`.
    """

    def __init__(
        self,
        broker: Broker | BlockingBroker,
        *,
        similarity_top_k: int = 10,
        filters: Filters = None,
        scope: Mapping[str, Any] | None = None,
        text_field: str = "text",
        on_response: OnResponse | None = None,
        search_kwargs: Mapping[str, Any] | None = None,
        callback_manager: CallbackManager | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(callback_manager or Settings.callback_manager, verbose=verbose)
        self._retrieval = (
            Retrieval.of(broker, text_field, on_response)
            .narrowed(limit=similarity_top_k, filter=_translate(filters), scope=scope)
            .narrowed(**search_kwargs or {})
        )
        self._lacks_embedder = bool(self._retrieval.blocking.broker.needs_vectors_for)

    def narrowed(
        self,
        *,
        filters: Filters = None,
        scope: Mapping[str, Any] | None = None,
        similarity_top_k: int | None = None,
        **search_kwargs: Any,
    ) -> Self:
        """A cheap copy that also applies these filters and this scope."""
        retriever = copy(self)
        retriever._retrieval = self._retrieval.narrowed(
            limit=similarity_top_k, filter=_translate(filters), scope=scope
        ).narrowed(**search_kwargs)
        return retriever

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return self._for(query_bundle).run(query_bundle.query_str, _node)

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return await self._for(query_bundle).arun(query_bundle.query_str, _node)

    def _for(self, query: QueryBundle) -> Retrieval:
        """Other retrievers leave their own model's vector in a bundle, so an embedder wins."""
        return self._retrieval.narrowed(vector=query.embedding if self._lacks_embedder else None)

    # No hit points to another retriever, and the inherited methods would drop `.degraded`.

    def _handle_recursive_retrieval(
        self, query_bundle: QueryBundle, nodes: list[NodeWithScore]
    ) -> list[NodeWithScore]:
        return nodes

    async def _ahandle_recursive_retrieval(
        self, query_bundle: QueryBundle, nodes: list[NodeWithScore]
    ) -> list[NodeWithScore]:
        return nodes


class _HitNode(TextNode):
    @property
    def hash(self) -> str:
        """LlamaIndex merges results by this, so it must not vary with the query."""
        own = {k: v for k, v in self.metadata.items() if k.lstrip("_") != BOOKKEEPING}
        for key in self.metadata.keys() - own.keys():
            if isinstance(kept := self.metadata[key], dict) and "corpus" in kept:
                own[BOOKKEEPING] = kept["corpus"]
        return TextNode(id_=self.id_, text=self.text, metadata=own).hash


def _node(passage: Passage) -> NodeWithScore:
    node = _HitNode(
        id_=passage.id,
        text=passage.text,
        metadata=passage.metadata,
        excluded_llm_metadata_keys=[passage.bookkeeping_key],
        excluded_embed_metadata_keys=[passage.bookkeeping_key],
    )
    if isinstance(parent := passage.metadata.get("parent"), str | int):
        node.relationships[NodeRelationship.SOURCE] = RelatedNodeInfo(node_id=str(parent))
    return NodeWithScore(node=node, score=passage.score)


def _translate(filters: Filters) -> Mapping[str, Any] | None:
    if not isinstance(filters, MetadataFilters):
        return filters
    return _clause(filters) if filters.filters else None


def _clause(clause: MetadataFilters | MetadataFilter) -> dict[str, Any]:
    if isinstance(clause, MetadataFilters):
        parts = [_clause(part) for part in clause.filters]
        if clause.condition is FilterCondition.NOT:
            return {"$not": {"$or": parts}}
        return {"$or" if clause.condition is FilterCondition.OR else "$and": parts}
    field, value = clause.key, clause.value
    match clause.operator.value:
        case "contains":
            return comparison(field, "==", value)
        case "any":
            return comparison(field, "in", value)
        case "all" if isinstance(value, list):
            return {"$and": [comparison(field, "==", item) for item in value]}
        case "is_empty":
            return {"$or": [{field: {"$exists": False}}, {field: ""}]}
    return comparison(field, clause.operator.value, value)
