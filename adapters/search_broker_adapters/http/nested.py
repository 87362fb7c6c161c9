"""What another broker's reply has beside its hits: counts, and the corpus of each hit."""

from collections import Counter
from typing import Any

import msgspec
from msgspec.structs import replace

from search_broker.plugin import CandidateList, Counting, Counts, Report, owner_of

_MOST_VALUES = 1000  # a sidecar's `facet_limit`


class _Total(msgspec.Struct):
    value: int
    is_exact: bool


class _FacetValue(msgspec.Struct):
    value: str | bool | int | float
    count: int


class _Counted(msgspec.Struct):
    total: _Total | None = None
    facets: dict[str, list[_FacetValue]] = {}
    backends: dict[str, Report] = {}
    stages: dict[str, Report] = {}


def is_from_a_broker(reply: Any) -> bool:
    return isinstance(reply, dict) and {"hits", "degraded", "backends"} <= reply.keys()


def count_arguments(counting: Counting) -> dict[str, Any]:
    facets = {"facets": list(counting.facets), "facet_limit": min(counting.limit, _MOST_VALUES)}
    return {"total": True, **(facets if counting.facets else {})}


def with_counts(found: CandidateList, reply: Any, counting: Counting) -> CandidateList:
    try:
        counted = msgspec.convert(reply, _Counted)
    except msgspec.ValidationError:
        return replace(found, counts=Counts(None, problem="its counts have the wrong shape"))
    report = counted.stages.pop("count", None)
    problem = report.reason if report else None
    facets = {}
    for path, values in counted.facets.items():
        if len(values) >= _MOST_VALUES < counting.limit:
            problem = problem or f"it counts only {_MOST_VALUES:,} values of {path!r}"
        elif repr(path) not in (problem or ""):  # A list that was cut short would pass for whole.
            facets[path] = [(each.value, each.count) for each in values]
    others = (*counted.backends.values(), *counted.stages.values())
    if report and report.status != "ok" and all(each.status == "ok" for each in others):
        found = replace(found, partial=None)  # It is degraded only for want of a count.
    total = counted.total
    counts = Counts(total.value if total else None, not total or total.is_exact, facets, problem)
    return replace(found, counts=counts)


def keep_apart(found: CandidateList, hits: list[Any], own_corpus: str | None) -> CandidateList:
    """A broker's hits are all different documents, whatever their ids.

    Those that only their corpus or their order tells apart get an owner, as scoped documents do.
    """
    seen: Counter[tuple[Any, str]] = Counter()
    candidates = []
    for candidate, hit in zip(found.candidates, hits, strict=True):
        id, corpus = candidate.id, str(hit.get("corpus") or "")
        # An `id_prefix`, which ends in a separator, is already a part of the id.
        if corpus == own_corpus or (not corpus[-1:].isalnum() and str(id).startswith(corpus)):
            corpus = ""
        if (earlier := seen[id, corpus]) or corpus:
            candidate = replace(candidate, id=f"{id}{owner_of({corpus: earlier})}")
        seen[id, corpus] += 1
        candidates.append(candidate)
    return replace(found, candidates=candidates)
