"""Elasticsearch, which differs from OpenSearch in little but its vector search."""

from search_broker_adapters.elasticsearch.adapter import ElasticsearchAdapter

__all__ = ["ElasticsearchAdapter"]
