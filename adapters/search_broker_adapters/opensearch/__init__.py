"""OpenSearch."""

from search_broker_adapters.opensearch.adapter import OpenSearchAdapter

__all__ = ["OpenSearchAdapter"]
