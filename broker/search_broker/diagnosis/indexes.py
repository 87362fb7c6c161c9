"""Backends taken together: the shards of an index, and the indexes of a corpus."""

from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing
from functools import partial

from search_broker.diagnosis.subject import Subject
from search_broker.model.writing import Record
from search_broker.writing.comparison import counterparts


class Index:
    """One backend, or all the shards that vote under one name."""

    def __init__(self, name: str, shards: Sequence[Subject]) -> None:
        self.name, self.shards, self.first = name, shards, shards[0]
        self.is_sharded = len(shards) > 1 or bool(self.first.settings.shard_of)
        self._targets = [shard.target for shard in shards if shard.target]

    @property
    def count(self) -> int:
        return sum(shard.inventory.count for shard in self.shards)

    async def scan(self, fields: bool = True) -> AsyncGenerator[list[Record], None]:
        for target in self._targets:
            async with aclosing(target.scan(fields=fields)) as batches:
                async for batch in batches:
                    yield batch

    async def look_up(self, records: Sequence[Record], fields: bool = True) -> dict[str, Record]:
        found: dict[str, Record] = {}
        for target in reversed(self._targets):
            found |= await target.do(partial(counterparts, target, records, fields=fields))
        return found


def corpora_of(subjects: Iterable[Subject]) -> list[list[Index]]:
    """As the settings have them."""
    corpora: dict[object, dict[str, list[Subject]]] = {}
    for subject in subjects:
        indexes = corpora.setdefault(subject.holds, {})
        indexes.setdefault(subject.settings.shard_of or subject.name, []).append(subject)
    return [[Index(*each) for each in indexes.items()] for indexes in corpora.values()]
