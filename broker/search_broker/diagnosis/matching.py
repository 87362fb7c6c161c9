"""Finding one backend's documents in another."""

from collections import defaultdict
from typing import NamedTuple, Self

from search_broker.diagnosis.likeness import Twins
from search_broker.diagnosis.specimen import Specimen
from search_broker.diagnosis.subject import Subject
from search_broker.model.keys import split_key
from search_broker.ranking.identity import keys_of

CONVINCING = 0.5
"""Below this share, the ids in common may be an accident."""
_MOST_IDS = 20


class Side(NamedTuple):
    """A backend, and where its shared id is taken to be."""

    subject: Subject
    path: str | None
    is_hashed: bool = False
    group_path: str | None = None

    @classmethod
    def configured(cls, subject: Subject) -> Self:
        group_by = subject.broker.group_by
        is_hashed = bool(subject.settings.id_hash)
        group_path = subject.stored(group_by) if group_by else None
        return cls(subject, subject.documents.id_path, is_hashed, group_path)

    @classmethod
    def ungrouped(cls, subject: Subject) -> Self:
        """A document's chunks may rightly lie in several shards."""
        return cls.configured(subject)._replace(group_path=None)

    def value(self, specimen: Specimen) -> str | None:
        return self._group(specimen) or specimen.identifier(self.path)

    def key(self, specimen: Specimen) -> str | None:
        """Equal for two documents exactly when fusion would merge them."""
        plain = self._plain_key(specimen)
        return plain and plain + specimen.owner

    def _plain_key(self, specimen: Specimen) -> str | None:
        value = self.value(specimen)
        if value and self.is_hashed and not self._group(specimen):
            return f"\0{value.strip()}"
        return value and keys_of([value])[0]

    def _group(self, specimen: Specimen) -> str | None:
        return self.group_path and specimen.identifier(self.group_path)


class Match(NamedTuple):
    asked: int
    twins: Twins

    @property
    def share(self) -> float:
        return len(self.twins) / self.asked


async def match(source: Side, target: Side) -> Match | None:
    """Look up some of the source's ids in the target. None if there is no way to."""
    ours: dict[str, list[Specimen]] = defaultdict(list)
    for specimen in source.subject.sample:
        if (key := source.key(specimen)) and (key in ours or len(ours) < _MOST_IDS):
            ours[key].append(specimen)
    wanted = {str(source.value(specimens[0])): specimens[0] for specimens in ours.values()}
    if not wanted:
        return None
    paths = (target.group_path, target.path) if target.group_path else (target.path,)
    lookups = [(path, wanted) for path in paths]
    if by_key := {first.id + first.owner: first for first, *_ in ours.values() if first.owner}:
        lookups.append((None, by_key))
    theirs: dict[str, list[Specimen]] = defaultdict(list)
    for path, values in lookups:
        found = await target.subject.look_up(path, values, source.subject)
        if found is None:
            return None
        for specimen in found:
            if key := target.key(specimen):
                theirs[key].append(specimen)
    # A backend that something else writes knows a scoped document by its id alone.
    twins = {key: (ours[key], theirs[key] or theirs[split_key(key)[0]]) for key in ours}
    return Match(len(ours), {key: pair for key, pair in twins.items() if pair[1]})


async def best_match(first: Side, second: Side) -> Match | None:
    """The better of both directions, since one backend may hold a small part of the other."""
    matches = filter(None, [await match(first, second), await match(second, first)])
    return max(matches, key=lambda found: found.share, default=None)
