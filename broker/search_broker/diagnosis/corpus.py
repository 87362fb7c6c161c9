"""Whether backends that the settings take for one corpus are one, and hold the same documents."""

from collections.abc import Awaitable, Collection, Sequence
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from search_broker.diagnosis.agreement import Comparison, fullest
from search_broker.diagnosis.calls import compared, together, untested
from search_broker.diagnosis.ids import Unrelated, check_ids
from search_broker.diagnosis.indexes import Index
from search_broker.diagnosis.shards import check_disjoint, undeclared, with_shards_joined
from search_broker.diagnosis.subject import Subject
from search_broker.model.diagnosing import Finding
from search_broker.model.errors import BackendError
from search_broker.telemetry.secrets import Scrubber

T = TypeVar("T")

# With fewer documents, all of them may simply have been rewritten in one backend.
_FEWEST_TO_TELL = 10


class CorpusCheck:
    """`ours` are the backends that the broker writes, and `no_id` those whose ids are unusable."""

    def __init__(
        self, ours: Collection[Subject], no_id: Collection[Subject], config: str, scrub: Scrubber
    ) -> None:
        self._ours, self._no_id, self._config, self._scrub = ours, no_id, config, scrub

    async def findings(self, declared: Sequence[Index]) -> list[Finding]:
        """Every shard of these indexes answers."""
        with_ids = [i for i in declared if not any(s in self._no_id for s in i.shards)]
        indexes, findings = await self._find_shards(with_ids)
        groups, of_pairs = await self._compare_ids(indexes)
        unrelated = [found for _, found in of_pairs if isinstance(found, Unrelated)]
        is_split, is_pair = len(groups) > 1 and unrelated, _is_hybrid_pair(indexes)
        first, *rest = groups if is_split and not is_pair else [indexes]
        agreement: list[Finding] = []
        drifted: list[Index] = []
        for group in (first + [index for index in declared if index not in with_ids], *rest):
            agreement += await self._compare_records(group, drifted)
        findings += [
            found
            for pair, found in of_pairs
            if isinstance(found, Finding) and not any(index in drifted for index in pair)
        ]
        if not is_split:  # A third backend has the documents of both.
            findings += [each.finding for each in unrelated if each.has_collisions]
        elif not (is_pair and drifted and drifted[0].count < _FEWEST_TO_TELL):
            findings.append(_separate(groups, unrelated[0]))
        # Scrubbing also shortens, and the commands that are suggested must stay whole.
        return scrubbed(findings, self._scrub) + agreement

    async def _find_shards(self, declared: list[Index]) -> tuple[list[Index], list[Finding]]:
        findings = [
            await _compare(check_disjoint(index), index, "shard_of", len(index.shards))
            for index in declared
            if len(index.shards) > 1
        ]
        if len(declared) < 2:
            return declared, findings
        settings = declared[0].first.broker.backends
        taken = {*settings, *filter(None, (each.shard_of for each in settings.values()))}
        search = with_shards_joined(declared, taken)
        indexes = await _compare(search, declared[0], "id_field", len(declared))
        if isinstance(indexes, Finding):  # Comparing their ids will fail too, and say so.
            return declared, findings
        found = [i for i in indexes if i.is_sharded and i not in declared]
        return indexes, findings + list(map(undeclared, found))

    async def _compare_ids(
        self, indexes: list[Index]
    ) -> tuple[list[list[Index]], list[tuple[tuple[Index, Index], Finding | Unrelated]]]:
        """Also groups those that hold the same documents, or would with the right `id_field`.

        Those that share the ids of the first need not be compared with each other.
        """
        group_of = {index: [index] for index in indexes}
        results = []
        while indexes:
            first, *others = indexes
            compare = partial(_compare_all_shards, first)
            indexes = []
            for other, found in zip(others, await together(map(compare, others)), strict=True):
                results += [((first, other), each) for each in found]
                if any(isinstance(each, Finding) for each in found):
                    merged = list(dict.fromkeys(group_of[first] + group_of[other]))
                    group_of |= dict.fromkeys(merged, merged)
                if not all(isinstance(each, Finding) and each.level == "ok" for each in found):
                    indexes.append(other)
        return list({id(group): group for group in group_of.values()}.values()), results

    async def _compare_records(self, group: Sequence[Index], drifted: list[Index]) -> list[Finding]:
        """Adds to `drifted` those whose ids join, but whose documents have drifted apart."""
        corpus = [index for index in group if all(shard in self._ours for shard in index.shards)]
        findings: list[Finding] = []
        for other in corpus:
            if other is (reference := fullest(corpus)):
                continue
            comparison = Comparison(reference, other, corpus)
            try:
                findings.append(await comparison.finding(self._config))
            except BackendError as error:
                findings += scrubbed([untested(other.first.key, error)], self._scrub)
            if findings[-1].level != "ok" and comparison.has_common_keys:
                drifted.append(other)
        return findings


def scrubbed(findings: Sequence[Finding], scrub: Scrubber) -> list[Finding]:
    return [replace(f, message=scrub(f.message), fix=f.fix and scrub(f.fix)) for f in findings]


async def _compare(work: Awaitable[T], index: Index, key: str, times: int = 1) -> T | Finding:
    return await compared(work, f"{index.first.key}.{key}", times * index.first.patience)


async def _compare_all_shards(first: Index, other: Index) -> list[Finding | Unrelated]:
    """An empty shard has nothing to compare."""
    shards = [shard for shard in other.shards if shard.sample] or [other.first]
    seconds = len(first.shards) * first.first.patience
    return [await compared(check_ids(first, s), f"{s.key}.id_field", seconds) for s in shards]


def _is_hybrid_pair(indexes: Sequence[Index]) -> bool:
    """Keywords and vectors with no other partner are as likely to have drifted apart."""
    return sorted(index.first.adapters[0].needs_vector for index in indexes) == [False, True]


def _separate(groups: Sequence[Sequence[Index]], unrelated: Unrelated) -> Finding:
    fix = (
        "If they hold the same documents, store one id in both and name it in `id_field`. If they "
        "are parts of one index, give them one `shard_of`. If they are separate corpora, say so:"
    )
    names = {s.name: {"corpus": g[0].name} for g in groups for index in g for s in index.shards}
    return replace(unrelated.finding, fix=fix, change={"backends": names})
