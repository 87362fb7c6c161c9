"""OpenSearch, and Elasticsearch, whose search API is the same."""

from search_broker_adapters.opensearch.adapter import OpenSearchAdapter

__all__ = ["OpenSearchAdapter"]
