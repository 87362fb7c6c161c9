"""Testing hits against the filter and scope, for a backend that cannot be trusted to."""

from collections.abc import Sequence
from typing import Any

import msgspec

from search_broker.model.contracts import BackendQuery, Candidate
from search_broker.model.filters import matches, paths_in
from search_broker.model.keys import split_key
from search_broker.search.backend.documents import Documents, plain

# A function's rows can hold dates, UUIDs and decimals, which filters know as JSON has them.
_encode = msgspec.json.Encoder(enc_hook=plain, decimal_format="number").encode


def verified(
    candidates: Sequence[Candidate], query: BackendQuery, documents: Documents
) -> tuple[list[Candidate], str | None]:
    """Those that pass, and why others may have been dropped that belong."""
    assert query.filter
    # With no fields to test, `$ne` would pass everything.
    testable = [each for each in candidates if _has_fields(each)]
    paths = paths_in(query.filter)
    columns = dict(zip(paths, _columns(testable, paths, documents), strict=True))
    kept = [
        candidate
        for at, candidate in enumerate(testable)
        if matches(query.filter, {path: column[at] for path, column in columns.items()})
    ]
    if untested := len(candidates) - len(testable):
        return kept, f"{untested} of {len(candidates)} hits have no fields to verify"
    for path in query.scope:
        if candidates and all(value is None for value in columns[path]):
            return kept, f"its hits lack {path!r}, so none can pass the scope"
    return kept, None


def _columns(
    candidates: Sequence[Candidate], paths: Sequence[str], documents: Documents
) -> list[list[Any]]:
    columns = [documents.read(candidates, path) for path in paths]
    if "id" in paths:  # Services often give it beside the fields.
        ids = columns[paths.index("id")]
        for at, candidate in enumerate(candidates):
            if ids[at] is None:
                own = candidate.id
                ids[at] = split_key(own)[0] if isinstance(own, str) else own
    return msgspec.json.decode(_encode(columns), type=list[list[Any]])


def _has_fields(candidate: Candidate) -> bool:
    fields = candidate.fields
    if isinstance(fields, msgspec.Raw):
        return len(fields) > len(b"null")
    return bool(fields)
