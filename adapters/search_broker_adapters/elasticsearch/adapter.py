"""Searching Elasticsearch."""

from search_broker_adapters.opensearch import OpenSearchAdapter
from search_broker_adapters.opensearch.dialects import ELASTICSEARCH
from search_broker_adapters.opensearch.settings import OpenSearchSettings


class ElasticsearchSettings(OpenSearchSettings):
    """BM25 or `knn` on Elasticsearch, or any query of your own."""


class ElasticsearchAdapter(OpenSearchAdapter):
    Settings = ElasticsearchSettings
    dialect = ELASTICSEARCH
