"""Qdrant."""

from search_broker_adapters.qdrant.adapter import QdrantAdapter

__all__ = ["QdrantAdapter"]
