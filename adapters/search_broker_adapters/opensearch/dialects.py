"""Where OpenSearch and Elasticsearch have grown apart."""

from collections.abc import Callable
from typing import Any, NamedTuple

from search_broker_adapters.opensearch.clauses import Clause


class Dialect(NamedTuple):
    name: str
    highlight_offset: str
    """The option that tells the highlighter where to stop."""
    vector_type: str
    knn: Callable[[str, Any, int], Clause]
    """The clause for a field, a vector and how many neighbours."""


OPENSEARCH = Dialect(
    name="OpenSearch",
    highlight_offset="max_analyzer_offset",
    vector_type="knn_vector",
    knn=lambda path, vector, k: {"knn": {path: {"vector": vector, "k": k}}},
)
ELASTICSEARCH = Dialect(
    name="Elasticsearch",
    highlight_offset="max_analyzed_offset",
    vector_type="dense_vector",
    knn=lambda path, vector, k: {"knn": {"field": path, "query_vector": vector, "k": k}},
)
