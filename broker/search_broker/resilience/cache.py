"""Encoded results, bounded in bytes and age. Being bytes, they cannot be changed by a reader."""

from collections import OrderedDict

# What the interpreter spends on an entry besides its key and value.
_OVERHEAD = 250


class Cache:
    def __init__(self, ttl: float, max_size: int) -> None:
        self.size = 0
        self._ttl = ttl
        self._max_size = max_size
        self._entries: OrderedDict[bytes, tuple[bytes, float]] = OrderedDict()

    def get(self, key: bytes, now: float) -> bytes | None:
        if (entry := self._entries.get(key)) is None:
            return None
        value, expires = entry
        if now >= expires:
            self._remove(key)
            return None
        self._entries.move_to_end(key)
        return value

    def put(self, key: bytes, value: bytes, now: float) -> None:
        if key in self._entries:
            self._remove(key)
        if _cost(key, value) > self._max_size:
            return
        self._entries[key] = value, now + self._ttl
        self.size += _cost(key, value)
        while self.size > self._max_size:
            self._remove(next(iter(self._entries)))

    def _remove(self, key: bytes) -> None:
        self.size -= _cost(key, self._entries.pop(key)[0])


def _cost(key: bytes, value: bytes) -> int:
    return len(key) + len(value) + _OVERHEAD
