"""Meilisearch."""

from search_broker_adapters.meilisearch.adapter import MeilisearchAdapter

__all__ = ["MeilisearchAdapter"]
