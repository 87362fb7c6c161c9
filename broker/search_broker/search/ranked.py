"""One backend's list, with each document in it once."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from search_broker.model.contracts import Candidate
from search_broker.ranking.identity import first_of_each, positions_of


class Ranked(Struct, frozen=True):
    positions: dict[str, int]
    """Where each key is in the two lists below, best first."""
    ids: Sequence[Any]
    candidates: Sequence[Candidate]


def ranked(keys: Sequence[str], ids: Sequence[Any], candidates: Sequence[Candidate]) -> Ranked:
    positions = positions_of(keys)
    if len(positions) < len(keys):
        first = first_of_each(keys, range(len(keys)))
        ids = [ids[first[key]] for key in positions]
        candidates = [candidates[first[key]] for key in positions]
    return Ranked(positions, ids, candidates)
