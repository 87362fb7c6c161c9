"""What every model that embeds in this process has, and how many cores it gets."""

import math
import os
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path

from search_broker.plugin import Vector
from search_broker_adapters.embedders.local.workers import Workers
from search_broker_adapters.local_models.inputs import readable

# With less than this for each, waking threads to share a query takes as long as they save.
_WEIGHT_BYTES_PER_THREAD = 64_000_000
_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


class Model(ABC):
    """Its methods block, and any number of threads may call them."""

    max_tokens: int

    def __init__(self, weight_bytes: float, cores: int | None) -> None:
        cores = cores or available_cores()
        self.threads_per_text = min(cores, int(weight_bytes // _WEIGHT_BYTES_PER_THREAD) + 1)
        # A worker is one of its text's threads. All workers share the others.
        self.workers = Workers(cores - self.threads_per_text + 1)

    def embed(self, text: str) -> Vector:
        return self._embed(readable(text, self.max_tokens), is_query=False)

    def embed_query(self, text: str) -> Vector:
        return self._embed(readable(text, self.max_tokens), is_query=True)

    def count_tokens(self, text: str) -> int:
        read = readable(text, self.max_tokens)
        return self._count_tokens(read) if len(read) == len(text) else self.max_tokens

    @abstractmethod
    def _embed(self, text: str, *, is_query: bool) -> Vector: ...

    @abstractmethod
    def _count_tokens(self, text: str) -> int: ...


def available_cores() -> int:
    """Those that the process may run on, or fewer if its container has a quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):  # With no quota, it says "max".
        quota, period = map(int, _CPU_QUOTA.read_text().split())
        return min(cores or 1, math.ceil(quota / period))
    return cores or 1
