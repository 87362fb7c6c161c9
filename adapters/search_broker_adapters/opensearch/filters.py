"""A filter as a query that keeps every document that `matches` keeps, and flags any to recheck.

The index is lossy: it rounds numbers and times, drops long text, and may have changed since its
schema was read. Such documents are let through under a query name, which comes back with the hit.
So an ordinary hit costs nothing, and a named one is rechecked against its source.
"""

from typing import NamedTuple

from search_broker.plugin import (
    Exists,
    Filter,
    OneOf,
    Test,
    Unenforceable,
    fold,
    tests_in,
    without_redundant,
)
from search_broker_adapters.opensearch.clauses import (
    EVERYTHING,
    NOTHING,
    Clause,
    all_of,
    any_of,
    exists,
    named,
    terms,
    without,
)
from search_broker_adapters.opensearch.comparisons import compare
from search_broker_adapters.opensearch.schema import OBJECTS, Field, Layout, Schema

STALE = "broker:stale"
"""The name on a hit that could not exist if the schema were up to date."""
RECHECK = "broker:recheck"
"""The name on a hit that must be rechecked against its source."""

# These can be queried, but no document has them among its own fields.
_METADATA = {
    *("_id", "_index", "_type", "_source", "_routing", "_version", "_seq_no", "_primary_term"),
    *("_field_names", "_ignored", "_nested_path", "_doc_count", "_data_stream_timestamp"),
    *("_feature", "_tier", "_index_mode", "_ignored_source"),
}


class Translation(NamedTuple):
    clause: Clause
    recheck_paths: list[str]
    """The fields that may make a hit need a recheck."""
    doubtful: Clause
    """The documents that `clause` may keep although the filter does not."""


def translate(filter: Filter, schema: Schema) -> Translation:
    """Raises `Unenforceable`, saying what to change, if some index cannot apply the filter."""
    clauses, rechecks, recheck_paths = [], [], []
    stale_checks = [without(EVERYTHING, terms("_index", schema.indices))]
    for layout in schema.layouts:
        translator = _Translator(layout)
        # The server drops the clauses for other indices before it checks their values' types.
        here = [terms("_index", layout.indices)] if len(schema.layouts) > 1 else []
        clauses.append(all_of([*here, translator.clause(filter)]))
        stale_checks.append(all_of([*here, any_of(translator.stale_checks)]))
        if translator.rechecks:
            _require_source(filter, layout)
            rechecks.append(all_of([*here, any_of(translator.rechecks)]))
            recheck_paths += translator.recheck_paths
    clause = any_of([*clauses, named(STALE, any_of(stale_checks))])
    if rechecks:
        # The name gets its own clause: the server drops names in clauses that it simplifies.
        recheck = named(RECHECK, any_of(rechecks))
        clause = {"bool": {"filter": clause, "should": recheck, "minimum_should_match": 0}}
    return Translation(clause, recheck_paths, any_of([*stale_checks, *rechecks]))


class _Translator:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.stale_checks: list[Clause] = []
        self.rechecks: list[Clause] = []
        self.recheck_paths: list[str] = []

    def clause(self, filter: Filter) -> Clause:
        return fold(
            filter,
            self._test,
            all_of,
            any_of,
            negate=lambda part: without(EVERYTHING, part),
            prune=lambda parts, _: without_redundant(parts, self._implied),
        )

    def _implied(self, number: OneOf, _text: Filter) -> Filter | None:
        """On a text field, "42" also finds 42, which beside it would only cause rechecks."""
        field = self._layout.fields.get(number.field)
        return number if field and field.is_text else None

    def _test(self, test: Test, is_negated: bool) -> Clause:
        path, layout = test.field, self._layout
        if path.partition(".")[0] in _METADATA:
            return NOTHING
        ancestors = layout.ancestors(path)
        field = layout.fields.get(path)
        require_own_values(path, field, ancestors[-1], layout)
        if field is None:
            self.stale_checks.append(_within(ancestors, exists(path)))
            return NOTHING
        if field.type == "keyword" and not field.subfields:
            # An index that was dropped comes back with the first write, mapped dynamically.
            self.stale_checks.append(_within(ancestors, exists(f"{path}.keyword")))
        if field.type == "nested" and isinstance(test, Exists):
            return _within([*ancestors, field], EVERYTHING)
        clause, recheck = compare(test, field, is_negated)
        if layout.is_guessed and not is_negated:
            clause, recheck = NOTHING, any_of([clause, recheck])
        clause = _within(ancestors, clause)
        if recheck is NOTHING:
            return clause
        recheck = _within(ancestors, recheck)
        self.rechecks.append(recheck)
        self.recheck_paths.append(path)
        return without(clause, recheck) if is_negated else any_of([clause, recheck])


def require_own_values(path: str, field: Field | None, parent: Field, layout: Layout) -> None:
    """What is indexed under the path must be what the documents hold there."""
    if parent.type not in OBJECTS:
        raise Unenforceable(
            f"{path!r} is inside the {parent.type} field {parent.path!r}: filter on that field"
        )
    if not (field or parent).enabled:
        raise Unenforceable(f"{path!r} is under `enabled: false`: map it, and reindex")
    if field is None and str(parent.dynamic).lower() not in ("true", "strict"):
        raise Unenforceable(f"{path!r} is not mapped, and `dynamic` is off: map it, and reindex")
    if path in layout.copy_targets or (field and field.type in ("alias", "runtime")):
        raise Unenforceable(f"{path!r} is made from other fields: name one of them in `field_map`")


def _require_source(filter: Filter, layout: Layout) -> None:
    for test in tests_in(filter):
        if not layout.is_in_source(test.field):
            raise Unenforceable(f"this filter needs {test.field!r} in `_source`: keep it there")


def _within(ancestors: list[Field], clause: Clause) -> Clause:
    for field in reversed(ancestors):
        if field.type == "nested" and clause is not NOTHING:
            clause = {"nested": {"path": field.path, "query": clause, "ignore_unmapped": True}}
    return clause
