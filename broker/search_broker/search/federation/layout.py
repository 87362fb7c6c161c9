"""Which backends are shards of one list, and which corpus each holds."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from search_broker.settings.services import BackendSettings

T = TypeVar("T")


class Layout:
    def __init__(self, backends: Mapping[str, BackendSettings]) -> None:
        self.corpus_of = {name: each.corpus_name for name, each in backends.items()}
        self.list_of = {name: each.shard_of or name for name, each in backends.items()}
        """The name that each backend votes under."""
        self.lists: dict[str, list[str]] = {}
        """The backends that vote under each name."""
        for name, list_name in self.list_of.items():
            self.lists.setdefault(list_name, []).append(name)
        self.has_shards = any(each.shard_of for each in backends.values())
        self.corpora = list(dict.fromkeys(self.corpus_of.values()))
        self._are_named = any(each.corpus for each in backends.values())
        self.is_federated = len(self.corpora) > 1 and self._stay_apart(
            [each.weight for each in backends.values()]
        )

    def ranks_apart(self, weights: Mapping[str, float]) -> bool:
        """Whether a search fuses each corpus by itself, and then merges them."""
        return self.is_federated and self._stay_apart(weights.values())

    def by_backend(self, by_name: Mapping[str, T]) -> dict[str, T]:
        """What is said of a list holds for each of its shards."""
        return {
            backend: value
            for name, value in by_name.items()
            for backend in self.lists.get(name) or [name]
        }

    def _stay_apart(self, weights: Collection[float]) -> bool:
        # Between prefixes, unequal weights say how the user wants them ranked.
        return self._are_named or len(set(weights)) == 1
