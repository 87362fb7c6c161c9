"""Shards that overlap, and backends that are shards though the settings do not say so."""

from collections.abc import Collection, Sequence
from itertools import combinations

from search_broker.diagnosis.ids import examples_of
from search_broker.diagnosis.indexes import Index
from search_broker.diagnosis.joins import find_join
from search_broker.diagnosis.matching import CONVINCING, Side, best_match
from search_broker.diagnosis.specimen import Specimen
from search_broker.diagnosis.subject import Subject
from search_broker.model.diagnosing import Finding

# Two samples of one collection share about as many words as the halves of either do.
_SAME_VOCABULARY = 0.75


async def check_disjoint(index: Index) -> Finding:
    for first, second in combinations(index.shards, 2):
        found = await best_match(Side.ungrouped(first), Side.ungrouped(second))
        if found and found.twins:
            message = (
                f"{first.name} and {second.name} are shards of {index.name}, but both have "
                f"{len(found.twins)} of {found.asked} sampled ids, such as "
                f"{examples_of(list(found.twins))}, so totals count them twice"
            )
            fix = (
                "Keep each document in one shard: an upsert to one removes it from the rest. If "
                "these are copies of one index, list their addresses in one backend's `url`. If "
                "they are different documents, give each backend a `corpus` instead."
            )
            return Finding("warning", f"{second.key}.shard_of", message, fix)
    return Finding("ok", "backends", f"the shards of {index.name} share no sampled id")


async def with_shards_joined(indexes: Sequence[Index], taken: Collection[str]) -> list[Index]:
    """Backends that look like parts of one index become one, under a name that is not `taken`."""
    wholes = [index.first for index in indexes if not index.is_sharded]
    groups: list[list[Subject]] = []
    for subject in wholes:
        for group in groups:
            if await _is_further_shard(subject, group, wholes):
                group.append(subject)
                break
        else:
            groups.append([subject])
    joined = [index for index in indexes if index.is_sharded]
    for group in groups:
        name = group[0].name
        while len(group) > 1 and name in taken:
            name += "-all"
        joined.append(Index(name, group))
    return sorted(joined, key=lambda index: index.is_sharded)


def undeclared(index: Index) -> Finding:
    names = [shard.name for shard in index.shards]
    message = (
        f"{', '.join(names[:-1])} and {names[-1]} share no sampled id and look like shards of one "
        "index. As it is, each has its own vote, however poor its hits"
    )
    fix = "If they hold different kinds of document, give each a `corpus`. If not, merge them:"
    change = {"backends": {name: {"shard_of": index.name} for name in names}}
    return Finding("problem", f"{index.shards[1].key}.shard_of", message, fix, change)


async def _is_further_shard(
    subject: Subject, group: Sequence[Subject], everyone: Sequence[Subject]
) -> bool:
    first = group[0]
    if _kind(subject) != _kind(first):
        return False
    for shard in group:
        if await _share(shard, subject) != 0:
            return False
    if await find_join(first, subject):
        return False
    if _fields(first) == _fields(subject) and _read_alike(first.sample, subject.sample):
        return True
    for whole in everyone:  # Parts that differ in topic are known by a backend that has both.
        if whole is not subject and whole not in group:
            shares = [await _share(whole, part) or 0 for part in (first, subject)]
            if min(shares) >= CONVINCING:
                return True
    return False


async def _share(first: Subject, second: Subject) -> float | None:
    found = await best_match(Side.configured(first), Side.configured(second))
    return found and found.share


def _kind(subject: Subject) -> tuple[object, ...]:
    """What must be equal for scores to compare."""
    settings = subject.settings
    return settings.type, settings.embedder, settings.weight, subject.adapters[0].needs_vector


def _fields(subject: Subject) -> set[str]:
    """Those that every sampled document has."""
    return set.intersection(*[set(each.leaves) for each in subject.sample] or [set()])


def _read_alike(ours: Sequence[Specimen], theirs: Sequence[Specimen]) -> bool:
    def shared(one: Sequence[Specimen], other: Sequence[Specimen]) -> int:
        words = [{word for each in some for word in each.words} for some in (one, other)]
        return len(words[0] & words[1])

    size = min(len(ours), len(theirs))
    a, b, c, d = (sample[half:size:2] for sample in (ours, theirs) for half in (0, 1))
    across = shared(a, d) + shared(b, c)
    return across > 0 and across >= _SAME_VOCABULARY * (shared(a, b) + shared(c, d))
