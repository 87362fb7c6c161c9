"""The clause that ranks a search: the words, the nearest vectors, or the settings' own query."""

from collections.abc import Callable
from typing import Any

from search_broker.plugin import BackendQuery
from search_broker_adapters.opensearch.analyzers import CONTEXT_SEARCH_FIELDS, stop_word_fields
from search_broker_adapters.opensearch.clauses import Clause
from search_broker_adapters.opensearch.dialects import Dialect
from search_broker_adapters.opensearch.lookup import SchemaLookup
from search_broker_adapters.opensearch.restriction import (
    is_repeatable,
    restricted,
    with_explicit_knn,
)
from search_broker_adapters.opensearch.settings import PLACEHOLDERS, OpenSearchSettings
from search_broker_adapters.opensearch.vectors import (
    only_vector,
    plain_knn_field,
    scores_cosines,
    vector_paths,
)
from search_broker_adapters.templates import Template


class Ranking:
    def __init__(self, settings: OpenSearchSettings, dialect: Dialect, schemas: SchemaLookup):
        self._settings, self._dialect, self._schemas = settings, dialect, schemas
        fields = settings.stored_search_fields()
        fields += stop_word_fields(fields)
        context = [] if "search_fields" in settings.model_fields_set else CONTEXT_SEARCH_FIELDS
        # multi_match reads no operators. `lenient` lets numeric fields be searched with words.
        match = {
            "query": "{query}",
            "fields": [*fields, *context],
            "tie_breaker": settings.tie_breaker,
            "lenient": True,
        }
        words = Template({"multi_match": match}, PLACEHOLDERS)
        self._template = Template(settings.query, PLACEHOLDERS) if settings.query else words
        self._vector_path = settings.vector_field
        self._knn_path = plain_knn_field(settings.query)
        self.needs_vector = settings.is_knn or "vector" in self._template.placeholders
        self.is_repeatable = not self.needs_vector and is_repeatable(settings.query or {})
        self._marked = words if self.needs_vector else self._template
        marked_fields = fields if self._marked is words else ["*"]
        self._marked_fields: Clause = {field.partition("^")[0]: {} for field in marked_fields}

    async def find_vector(self, deadline: float) -> None:
        """Choose the only vector field, unless the settings name one."""
        if self._settings.is_knn and not self._settings.vector_field:
            mapped = self._schemas.mapped
            schema = await mapped.latest(deadline) or await mapped.current.get(deadline)
            paths = vector_paths(schema, self._dialect)
            self._vector_path = only_vector(paths, self._settings.index, self._dialect)

    async def to_cosine(self, deadline: float) -> Callable[[float], float] | None:
        path = self._vector_path or self._knn_path
        if path and (schema := await self._schemas.mapped.latest(deadline)):
            return _cosine if scores_cosines(schema, path) else None
        return None

    async def seeks_neighbours(self, query: BackendQuery) -> bool:
        """Whether a `match` of the settings' own does, which only the mapping shows."""
        if self._settings.query and (schema := await self._schemas.mapped.latest(query.deadline)):
            clause = self.clause(query, None)
            return bool(with_explicit_knn(clause, schema.embedded_texts) != clause)
        return False

    def clause(self, query: BackendQuery, filter: Clause | None) -> Clause:
        if self._vector_path:
            clause = self._dialect.knn(self._vector_path, query.vector, query.limit)
        else:
            clause = self._template.render(_values(query))
        if filter is None:
            return clause
        schema = self._schemas.last_used
        return restricted(clause, filter, schema.embedded_texts if schema else ())

    def highlight(self, query: BackendQuery) -> Clause:
        """With a query of its own, so that the filter's terms are not marked."""
        marked = self._marked.render(_values(query))
        return {"fields": self._marked_fields, "highlight_query": marked}


def _cosine(score: float) -> float:
    return 2 * score - 1


def _values(query: BackendQuery) -> dict[str, Any]:
    return {"query": query.text, "vector": query.vector, "limit": query.limit}
