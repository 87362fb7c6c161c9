"""From a backend's candidates to a list of documents: cut, verify, identify, group."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from search_broker.model.contracts import Adapter, BackendQuery, Candidate, CandidateList, Counts
from search_broker.model.errors import BackendError
from search_broker.model.keys import SEPARATOR, split_key
from search_broker.ranking.identity import first_of_each, hash_of, keys_of, positions_of
from search_broker.search.backend.documents import Documents
from search_broker.search.backend.verifying import verified
from search_broker.search.checks import MAX_LIMIT
from search_broker.search.context import SearchContext

if TYPE_CHECKING:
    from search_broker.settings.services import BackendSettings

_ID_TYPES = frozenset((str, int))
_GROUP_TYPES = str | int | float
# One long document at the top says little about how many chunks the others have.
_FASTEST_DEEPENING = 8


Fetch = Callable[
    ["RankedList", Sequence[int], SearchContext], Awaitable[Sequence[Candidate | None]]
]


class RankedList(Struct, eq=False):
    """One backend's list, with each document in it once."""

    positions: dict[str, int]
    """Where each key is in the lists below, best first."""
    ids: Sequence[Any]
    candidates: Sequence[Candidate]
    text: str = ""
    """The phrasing that it answers."""
    partial_reason: str | None = None
    """Why the list is not all that it should be."""
    deeper: int | None = None
    """If grouping or verifying left too few, how many candidates to ask for next."""
    has_owners: bool = False
    """Some of its documents were written in a scope, and their keys end in its owner."""
    is_thin: bool = False
    """It was ranked on ids alone."""
    unfetched: set[int] = set()
    """The positions whose fields `fetch` is still to get."""
    fetch: Fetch | None = None
    counts: Counts | None = None
    to_cosine: Callable[[float], float] | None = None
    on_first_read: Callable[[], None] | None = None

    def note_read(self) -> None:
        """A hit wants its fields from this list."""
        if self.on_first_read:
            self.on_first_read()
            self.on_first_read = None


class Identifier:
    def __init__(
        self, name: str, settings: BackendSettings, adapter: Adapter, documents: Documents
    ) -> None:
        self._name = name
        self._settings = settings
        self._documents = documents
        self._min_score = None if adapter.applies_min_score else settings.min_score
        self._sign = -1 if adapter.scores_are_distances else 1

    def identify(
        self, found: CandidateList, query: BackendQuery, context: SearchContext, verifies: bool
    ) -> RankedList:
        asked = query.limit
        candidates = self._good_enough(found.candidates[:asked])
        has_more, untestable = len(candidates) == asked, None
        if verifies := verifies and query.filter is not None:
            candidates, untestable = verified(candidates, query, self._documents)
        ranked = self._ranked(candidates, found.has_shared_ids, context)
        count = len(ranked.ids)
        is_short = count < context.depth
        partial = found.partial if is_short or not found.is_capped else None
        ranked.partial_reason = partial or untestable or ranked.partial_reason
        ranked.is_thin, ranked.to_cosine = found.is_thin, found.to_cosine
        if query.counting and (counts := found.counts):
            # What an engine could not search, it did not count.
            is_whole = not found.partial or found.is_capped
            ranked.counts = counts if is_whole else Counts(counts.total, False, {}, found.partial)
        if is_short and has_more and (context.group_by or verifies) and (count or not untestable):
            if asked < MAX_LIMIT:
                growth = min(max(1.5 * context.depth / max(count, 1), 2), _FASTEST_DEEPENING)
                ranked.deeper = min(int(asked * growth), MAX_LIMIT)
            else:
                ranked.partial_reason = (
                    f"its best {MAX_LIMIT:,} hits hold only {count} {unit_of(context)}"
                )
        return ranked

    def _good_enough(self, candidates: Sequence[Candidate]) -> Sequence[Candidate]:
        if self._min_score is None:
            return candidates
        kept = []
        for candidate in candidates:
            if candidate.score is None:
                raise BackendError("min_score is set, but a hit has no score")
            if self._sign * candidate.score >= self._sign * self._min_score:
                kept.append(candidate)
        return kept

    def _ranked(
        self, candidates: Sequence[Candidate], has_ids: bool, context: SearchContext
    ) -> RankedList:
        own: list[Any] = [candidate.id for candidate in candidates]
        owners: Sequence[str] = ()
        if SEPARATOR in "".join(map(str, own)):
            plain, owners = zip(*map(split_key, map(str, own)), strict=True)
            own = list(plain)
        path = None if has_ids else self._documents.id_path
        ids, keys, partial_reason = self._ids(own, candidates, path)
        if group_by := context.group_by:
            groups = self._documents.read(candidates, self._documents.naming.stored(group_by))
            for position, (group, key) in enumerate(zip(groups, keys_of(groups), strict=True)):
                if isinstance(group, _GROUP_TYPES) and group != "":
                    ids[position], keys[position] = group, key
        if owners:
            keys = [key + owner for key, owner in zip(keys, owners, strict=True)]
        if prefix := self._settings.id_prefix:
            ids = [f"{prefix}{id}" for id in ids]
        if context.layout.is_federated:  # Equal ids in two corpora are two documents.
            prefix = f"{self._settings.corpus_name}\0{prefix}"
        if prefix:
            keys = [prefix + key for key in keys]
        positions = positions_of(keys, context.depth)
        if len(positions) < len(keys):
            first = first_of_each(keys, range(len(keys)))
            ids = [ids[first[key]] for key in positions]
            candidates = [candidates[first[key]] for key in positions]
        return RankedList(
            positions, ids, candidates, context.text, partial_reason, has_owners=bool(owners)
        )

    def _ids(
        self, own: list[Any], candidates: Sequence[Candidate], path: str | None
    ) -> tuple[list[Any], list[str], str | None]:
        if path is None:
            return own, keys_of(own), None
        ids = self._documents.read(candidates, path)
        if self._settings.id_hash:
            ids = [hash_of(text) for text in ids]
        keys = keys_of(ids)
        if _ID_TYPES.issuperset(map(type, ids)):
            return ids, keys, None
        lacking = [position for position, id in enumerate(ids) if type(id) not in _ID_TYPES]
        problem = (
            f"nothing usable in {'id_hash' if self._settings.id_hash else 'id_field'} {path!r}"
        )
        if len(lacking) == len(ids):
            raise BackendError(f"its hits have {problem}")
        for position in lacking:
            ids[position] = own[position]
            # The engine's own id may equal some other document's shared id: never merge on it.
            keys[position] = f"\0{self._name}\0{ids[position]}"
        return ids, keys, f"{len(lacking)} of {len(ids)} hits have {problem}"


def unit_of(context: SearchContext) -> str:
    return "groups" if context.group_by else "matches"


def shared_positions(lists: Sequence[RankedList], owner: str) -> list[dict[str, int]]:
    """The lists' positions, with the search's own owner left off their keys.

    A backend that something else writes knows the same documents by their ids alone. But where a
    backend of ours has a document with no owner, it is another than the owner's of that id.
    """
    taken = {key for each in lists if each.has_owners for key in each.positions}

    def shared(key: str) -> str:
        plain = key.removesuffix(owner)
        return key if plain in taken else plain

    return [{shared(key): at for key, at in each.positions.items()} for each in lists]
