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
    is_cosine: Callable[[Clause], bool]
    """Whether a vector field with this mapping scores (1 + cosine) / 2."""
    notes_long_values: bool
    """Whether `_ignored` names a field that dropped a value for its length."""


def _is_cosine_on_opensearch(mapping: Clause) -> bool:
    method = mapping.get("method") or {}
    space = method.get("space_type") or mapping.get("space_type")
    # nmslib's formula depends on the server's version.
    return space == "cosinesimil" and method.get("engine") != "nmslib"


def _is_cosine_on_elasticsearch(mapping: Clause) -> bool:
    element: str = mapping.get("element_type", "float")
    similarity: str = mapping.get("similarity", "cosine")
    # `dot_product` takes only floats of unit length, but bytes of any.
    return element != "bit" and (
        similarity == "cosine" or (similarity == "dot_product" and element != "byte")
    )


OPENSEARCH = Dialect(
    name="OpenSearch",
    highlight_offset="max_analyzer_offset",
    vector_type="knn_vector",
    knn=lambda path, vector, k: {"knn": {path: {"vector": vector, "k": k}}},
    is_cosine=_is_cosine_on_opensearch,
    notes_long_values=False,
)
ELASTICSEARCH = Dialect(
    name="Elasticsearch",
    highlight_offset="max_analyzed_offset",
    vector_type="dense_vector",
    knn=lambda path, vector, k: {"knn": {"field": path, "query_vector": vector, "k": k}},
    is_cosine=_is_cosine_on_elasticsearch,
    notes_long_values=True,
)
