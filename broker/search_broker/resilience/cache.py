"""Results, bounded in bytes and in age. The least recently used go first."""

from collections import OrderedDict
from typing import Generic, TypeVar

T = TypeVar("T")

# What the interpreter spends on an entry besides its key and value.
_OVERHEAD = 250


class Cache(Generic[T]):
    def __init__(self, ttl: float, max_size: int) -> None:
        self.size = 0
        self._ttl = ttl
        self._max_size = max_size
        self._entries: OrderedDict[bytes, tuple[T, int, float]] = OrderedDict()

    def get(self, key: bytes, now: float) -> T | None:
        if (entry := self._entries.get(key)) is None:
            return None
        value, _, expires = entry
        if now >= expires:
            self._remove(key)
            return None
        self._entries.move_to_end(key)
        return value

    def put(self, key: bytes, value: T, size: int, now: float) -> None:
        if key in self._entries:
            self._remove(key)
        if (cost := len(key) + size + _OVERHEAD) > self._max_size:
            return
        self._entries[key] = value, cost, now + self._ttl
        self.size += cost
        while self.size > self._max_size:
            self._remove(next(iter(self._entries)))

    def _remove(self, key: bytes) -> None:
        self.size -= self._entries.pop(key)[1]
