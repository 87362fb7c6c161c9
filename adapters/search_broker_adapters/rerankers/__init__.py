"""Models that score documents against a query."""

from search_broker_adapters.rerankers.services import CohereReranker, TeiReranker, VoyageReranker

__all__ = ["CohereReranker", "TeiReranker", "VoyageReranker"]
