"""Totals and facets, from the JSON Facet API."""

import json

from search_broker.plugin import Counting, Counts, Unenforceable
from search_broker_adapters.solr.collection import Reply
from search_broker_adapters.solr.schema import Column, Schema


class Counter:
    def __init__(self, counting: Counting, schema: Schema) -> None:
        self._limit = counting.limit
        self._columns: dict[str, Column] = {}
        self._problems: list[str] = []
        for path in counting.facets:
            try:
                column = schema.column(path)
            except Unenforceable as refusal:
                self._problems.append(refusal.reason.partition(": ")[2])
                continue
            if column.has_doc_values:
                self._columns[path] = column
            else:
                self._problems.append(f"{path!r} cannot be counted: set `docValues` on it")

    def params(self) -> dict[str, str]:
        # Without refinement, a value's count would lack the shards on which it is rare.
        terms = {"type": "terms", "limit": self._limit, "refine": True}
        facets = {f"f{n}": terms | {"field": c.name} for n, c in enumerate(self._columns.values())}
        return {"json.facet": json.dumps(facets)} if facets else {}

    def read(self, reply: Reply, partial: str | None) -> Counts:
        total = reply.response.num_found
        if partial:
            return Counts(total, is_exact=False, problem=partial)
        facets, problems = {}, self._problems.copy()
        for n, (path, column) in enumerate(self._columns.items()):
            buckets = reply.facets.get(f"f{n}", {}).get("buckets", [])
            if total and f"f{n}" not in reply.facets:
                problems.append(f"Solr could not count {path!r}")
            elif any(column.may_be_cut(bucket["val"]) for bucket in buckets):
                problems.append(f"the copy of {path!r} cuts long values: make it a `string` field")
            else:
                facets[path] = [(bucket["val"], bucket["count"]) for bucket in buckets]
        return Counts(total, reply.response.num_found_exact, facets, "; ".join(problems) or None)
