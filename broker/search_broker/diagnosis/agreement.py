"""Whether the backends that are written together hold the same documents, in the same versions."""

import json
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import aclosing
from functools import partial

from search_broker.diagnosis.indexes import Index
from search_broker.diagnosis.subject import Subject
from search_broker.model.diagnosing import Finding
from search_broker.model.errors import BackendError, Fault
from search_broker.model.keys import split_key
from search_broker.model.writing import Plan, Record
from search_broker.writing.comparison import Versions, has_stale_vector

_EXAMPLES = 3
_MISSING, _SURPLUS, _DIFFERENT = "missing", "surplus", "different"


async def is_written_by_us(subject: Subject) -> bool:
    """An index that something else writes may rightly hold other documents, in other shapes."""
    if not (target := subject.target):
        return False
    if getattr(subject.settings, "writable", False) and not all(s.is_ours for s in subject.sample):
        return False
    try:
        await target.do(partial(target.store.check, Plan(kinds={})))
    except BackendError as error:
        # Any other failure is for the comparison to report, or an outage would pass for agreement.
        return error.fault is not Fault.REJECTED and any(s.is_ours for s in subject.sample)
    return True


def fullest(indexes: Iterable[Index]) -> Index:
    """Of equals, one without vectors, since it cannot have stale ones."""
    return max(indexes, key=lambda each: (each.count, not each.first.adapters[0].needs_vector))


def sync_command(config: str, source: Index, targets: Iterable[Index]) -> str:
    options = [word for target in targets for word in ("--backend", target.name)]
    if source.first.tenant:
        options += ["--scope", json.dumps(source.first.tenant)]
    return shlex.join(["search-broker", "sync", "-c", config, "--from", source.name, *options])


class Comparison:
    """Of every record in `other` with that in `reference`."""

    def __init__(self, reference: Index, other: Index, corpus: Sequence[Index]) -> None:
        self._reference, self._other, self._corpus = reference, other, corpus
        self._versions = Versions(s.target for index in corpus for s in index.shards if s.target)
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, dict[str, None]] = defaultdict(dict)
        self._total = 0

    @property
    def has_common_keys(self) -> bool:
        return self._total > self._counts[_MISSING]

    async def finding(self, config: str) -> Finding:
        async with aclosing(self._reference.scan()) as batches:
            async for batch in batches:
                self._total += len(batch)
                held = await self._other.look_up(batch)
                await self._count([r for r in batch if self._difference(r, held.get(r.id))])
        async with aclosing(self._other.scan(fields=False)) as batches:
            async for batch in batches:
                held = await self._reference.look_up(batch, fields=False)
                await self._count([record for record in batch if record.id not in held])
        both = f"{self._reference.name} and {self._other.name}"
        if not self._counts:
            return Finding("ok", "backends", f"{both} hold the same documents")
        return Finding(
            "problem", self._other.first.key, f"{both} disagree: {self._facts()}", self._fix(config)
        )

    async def _count(self, suspects: Sequence[Record]) -> None:
        """They are read again, since a listing may be older than a write that has landed since."""
        ours, theirs = await self._reference.look_up(suspects), await self._other.look_up(suspects)
        for record in suspects:
            if kind := self._difference(ours.get(record.id), theirs.get(record.id)):
                self._counts[kind] += 1
                if len(self._examples[kind]) < _EXAMPLES:
                    self._examples[kind][split_key(record.id)[0]] = None

    def _difference(self, ours: Record | None, theirs: Record | None) -> str | None:
        if ours is None or theirs is None:
            return _MISSING if ours else _SURPLUS if theirs else None
        # A digest says nothing under an unconfirmed prefix, or where an early version left none.
        subject = self._other.first
        assert subject.target
        can_tell = subject.has_own_digests if subject.target.embedder else bool(theirs.digest)
        is_stale = can_tell and has_stale_vector(subject.target, theirs)
        return _DIFFERENT if is_stale or not self._versions.are_same(ours, theirs) else None

    def _facts(self) -> str:
        phrases = {
            _MISSING: f"only in {self._reference.name}",
            _SURPLUS: f"only in {self._other.name}",
            _DIFFERENT: "in different versions",
        }
        return "; ".join(
            f"{self._counts[kind]:,} {phrase} ({self._some(kind)})"
            for kind, phrase in phrases.items()
            if self._counts[kind]
        )

    def _some(self, kind: str) -> str:
        shown = [repr(id[:80]) for id in self._examples[kind]]
        return ", ".join([*shown, "..."] if self._counts[kind] > _EXAMPLES else shown)

    def _fix(self, config: str) -> str:
        reference, other = self._reference, self._other
        if reference.is_sharded or other.is_sharded:
            return "Write or delete those documents again: `sync` does not copy to or from shards."
        commands = []
        if self._counts[_MISSING] or self._counts[_DIFFERENT]:
            commands.append(sync_command(config, reference, [other]))
        if self._counts[_SURPLUS]:
            commands.append(
                sync_command(
                    config, other, [i for i in self._corpus if i is not other and not i.is_sharded]
                )
            )
        advice = "If they were meant to be deleted, add --prune and copy the other way."
        if self._counts[_DIFFERENT]:
            advice = (
                f"That keeps the versions in {reference.name}. If those are older, swap the names."
            )
        return f"Run `{' && '.join(commands)}`. {advice}"
