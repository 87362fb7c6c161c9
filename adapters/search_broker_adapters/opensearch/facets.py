"""One field's values and their counts, as aggregations, or why they would not be exact."""

from collections.abc import Sequence

from search_broker.plugin import MAX_TEXT_LENGTH, Unenforceable, Value, elements, value_at
from search_broker_adapters.opensearch.clauses import (
    EVERYTHING,
    Clause,
    any_of,
    exists,
    terms,
    without,
)
from search_broker_adapters.opensearch.comparisons import DATES, NUMBERS
from search_broker_adapters.opensearch.dialects import Dialect
from search_broker_adapters.opensearch.filters import require_own_values
from search_broker_adapters.opensearch.schema import Field, Json, Layout, Schema
from search_broker_adapters.opensearch.spellings import stored_values

# Counts over several shards are exact if no shard has to leave a value out. The reply tells.
_VALUES_FROM_A_SHARD = 25_000


class Uncountable(Exception):
    """Its message is shown to callers."""


class Facet:
    def __init__(self, path: str, schema: Schema, dialect: Dialect) -> None:
        self.path = path
        views = [view for layout in schema.layouts if (view := _view(path, layout))]
        if len({(view.path, view.type) for view in views}) > 1:
            raise Uncountable(f"{path!r} is mapped differently from one index to another")
        self._view = min(views, key=lambda view: view.ignore_above, default=None)
        self._dialect = dialect

    def aggregation(self, limit: int) -> Clause:
        inner: Clause = {"lost": {"filter": self._lost()}}
        if self._view:
            sizes = {"size": limit, "shard_size": max(limit, _VALUES_FROM_A_SHARD)}
            inner["values"] = {"terms": {"field": self._view.path, **sizes}}
        return {"filter": EVERYTHING, "aggs": inner}

    def read(self, result: Json, sample: Sequence[Json]) -> list[tuple[Value, int]]:
        """`sample` has the fields of some of the documents that were counted."""
        path, view = self.path, self._view
        stored = [value for fields in sample for value in elements(value_at(fields, path))]
        is_unsure = result["lost"]["doc_count"] and result["doc_count"] > len(sample)
        if view is None:
            if stored or is_unsure:
                raise Uncountable(f"{path!r} has values that its mapping does not show yet")
            return []
        if result["values"].get("doc_count_error_upper_bound"):
            raise Uncountable(f"{path!r} has too many values to count exactly over several shards")
        buckets = result["values"]["buckets"]
        values = stored_values(view, [bucket["key"] for bucket in buckets], stored)
        if values is None or is_unsure:
            cause = "past its `ignore_above`, or " if view.type == "keyword" else ""
            raise Uncountable(
                f"the index does not keep all values of {path!r} as they are stored: "
                f"some are {cause}not of one type and form that {view.type} holds"
            )
        return [(value, each["doc_count"]) for value, each in zip(values, buckets, strict=True)]

    def _lost(self) -> Clause:
        """The documents that may have a value which the index has dropped."""
        view = self._view
        if view is None:
            return exists(self.path)
        suspects = [terms("_ignored", [view.path])]
        if view.path != self.path:
            suspects.append(without(exists(self.path), exists(view.path)))
        elif view.ignore_above < MAX_TEXT_LENGTH and not self._dialect.notes_long_values:
            suspects.append(without(EVERYTHING, exists(view.path)))
        return any_of(suspects)


def _view(path: str, layout: Layout) -> Field | None:
    """The field or subfield whose doc values are the path's own. None if no document has any."""
    field = layout.fields.get(path)
    if layout.is_guessed:
        raise Uncountable(f"counting {path!r} needs the right to read the index's mapping")
    try:
        require_own_values(path, field, layout.ancestors(path)[-1], layout)
    except Unenforceable as error:
        raise Uncountable(error.reason.partition(": ")[2]) from None
    if field is None:
        return None
    if layout.is_nested(path):
        raise Uncountable(f"{path!r} is inside a nested field")
    views = [
        view
        for view in (field, *field.subfields)
        if view.doc_values and view.null_value is None and not view.normalizer
    ]
    if field in views and field.type in (*NUMBERS, "boolean"):
        return field
    if keywords := [view for view in views if view.type == "keyword"]:
        return max(keywords, key=lambda view: view.ignore_above)
    if field in views and field.type in DATES:
        return field
    raise Uncountable(
        f"{path!r} has no exact copy to count: give it a `keyword` subfield with doc values "
        "and no normalizer, and reindex"
    )
