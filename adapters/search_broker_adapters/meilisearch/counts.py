"""Totals and facets.

Meilisearch's own would add tenant `acme` to `Acme`, merge values that differ in case, and turn
numbers into text. So every match is listed with just the fields needed, and counted here.
"""

from collections import Counter
from collections.abc import Sequence

from search_broker.plugin import Counting, Counts, Filter, Value, elements, matches, value_at
from search_broker_adapters.meilisearch.index import Document, Layout, Result
from search_broker_adapters.meilisearch.ranking import id_of

MOST_COUNTED = 10_000


def count(
    results: Sequence[Result],
    counting: Counting,
    filter: Filter | None,
    layout: Layout,
    partial: str | None,
) -> Counts:
    found = {id_of(hit, layout): hit for result in results for hit in result.hits}
    kept = [hit for hit in found.values() if filter is None or matches(filter, hit)]
    most = min(layout.max_hits, MOST_COUNTED)
    if any(len(result.hits) >= most for result in results):
        fix = ": raise the index's `maxTotalHits`" if most < MOST_COUNTED else ""
        partial = f"only {most:,} matches of a word can be counted{fix}"
    if partial:
        return Counts(len(kept), is_exact=False, problem=partial)
    facets = {path: _most_frequent(kept, path, counting.limit) for path in counting.facets}
    unseen = [path for path, values in facets.items() if kept and not (values or layout.shows_all)]
    problem = f"no match shows {', '.join(map(repr, unseen))}: see `displayedAttributes`"
    facets = {path: values for path, values in facets.items() if path not in unseen}
    return Counts(len(kept), facets=facets, problem=problem if unseen else None)


def _most_frequent(documents: Sequence[Document], path: str, limit: int) -> list[tuple[Value, int]]:
    counts: Counter[tuple[Value, bool]] = Counter()
    for document in documents:
        values = elements(value_at(document, path))
        # Python takes true for 1.
        counts.update({(v, isinstance(v, bool)) for v in values if not isinstance(v, dict)})
    ranked = sorted(counts, key=lambda key: (-counts[key], str(key[0])))
    return [(key[0], counts[key]) for key in ranked[:limit]]
