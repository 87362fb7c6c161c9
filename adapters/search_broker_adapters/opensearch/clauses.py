"""Query clauses, joined without the traps of `bool`: an empty `should` matches everything."""

from collections.abc import Iterable, Sequence
from typing import Any

Clause = dict[str, Any]

NOTHING: Clause = {"match_none": {}}
EVERYTHING: Clause = {"match_all": {}}


def any_of(clauses: Iterable[Clause]) -> Clause:
    parts = [clause for clause in clauses if clause is not NOTHING]
    if len(parts) > 1:
        return {"bool": {"should": parts, "minimum_should_match": 1}}
    return parts[0] if parts else NOTHING


def all_of(parts: Sequence[Clause]) -> Clause:
    return parts[0] if len(parts) == 1 else {"bool": {"filter": parts}}


def without(clause: Clause, unwanted: Clause) -> Clause:
    return {"bool": {"filter": clause, "must_not": unwanted}}


def named(name: str, clause: Clause) -> Clause:
    """Each hit that matches the clause reports the name."""
    return {"bool": {"filter": clause, "_name": name}}


def terms(path: str, values: Sequence[Any]) -> Clause:
    return {"terms": {path: values}} if values else NOTHING


def exists(path: str) -> Clause:
    return {"exists": {"field": path}}
