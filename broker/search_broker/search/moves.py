"""What a stage did to the order, kept so that each hit can say so."""

from collections.abc import Mapping, Sequence
from itertools import count

from search_broker.model.results import Effect


class Move:
    def __init__(
        self, stage: str, before: Sequence[str], after: Sequence[str], values: Mapping[str, float]
    ) -> None:
        self.stage, self._values = stage, values
        self._before, self._after = dict(zip(before, count(1))), dict(zip(after, count(1)))

    def effect_on(self, key: str) -> Effect | None:
        rank = self._after.get(key)
        return Effect(self._before.get(key), rank, self._values.get(key)) if rank else None
