"""Whether two backends give the same documents the same ids, as fusion needs."""

from collections.abc import Sequence
from typing import NamedTuple

from search_broker.diagnosis.indexes import Index
from search_broker.diagnosis.joins import find_join
from search_broker.diagnosis.likeness import strangers
from search_broker.diagnosis.matching import CONVINCING, Match, Side, best_match, match
from search_broker.diagnosis.subject import Subject
from search_broker.model.diagnosing import Finding
from search_broker.model.keys import split_key


class Unrelated(NamedTuple):
    """No setting would give them the same documents under the same ids."""

    finding: Finding
    has_collisions: bool


async def check_ids(index: Index, second: Subject) -> Finding | Unrelated:
    first = index.first
    both, key = f"{index.name} and {second.name}", f"{second.key}.id_field"
    found = await _match(index, Side.configured(second))
    if found is None:
        message = f"the ids of {both} could not be compared"
        return Finding("warning", key, message, "Pass a --query that both have hits for.")
    shared = f"{len(found.twins)} of {found.asked} sampled ids"
    different = strangers(found.twins)
    if not different and found.share >= CONVINCING:
        return Finding("ok", "backends", f"{both} share {shared}")

    if different:
        examples = examples_of(different)
        message = f"{both} give the same ids to different documents, such as {examples}"
    elif found.twins:
        message = f"{both} share only {shared}"
    else:
        message = f"{both} share none of {found.asked} sampled ids, so no hit gets two votes"
    if join := await find_join(first, second):
        fix = "These settings give the same documents the same ids:"
        key = key if second.name in join else f"{first.key}.id_field"
        return Finding("problem", key, message, fix, {"backends": join})
    if found.twins and not different:
        if not (first.diagnostician and second.diagnostician):
            return Finding("ok", "backends", f"{both} have ids in common")  # Searches miss some.
        return Finding("warning", key, message, "If they should hold the same, index both again.")
    fix = "Store one id in both, and name it in `id_field`."
    return Unrelated(Finding("problem", key, message, fix), bool(different))


def examples_of(keys: Sequence[str]) -> str:
    return ", ".join(repr(split_key(key)[0][:40]) for key in keys[:3])


async def _match(index: Index, side: Side) -> Match | None:
    """Two indexes need not be split in the same way, so any shard may have an id."""
    if len(index.shards) == 1:
        return await best_match(Side.configured(index.first), side)
    found = [each for s in index.shards if (each := await match(side, Side.configured(s)))]
    twins = {key: pair for each in found for key, pair in each.twins.items()}
    return Match(found[0].asked, twins) if found else None
