"""Loading a model once, and sharing it among brokers."""

import asyncio
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from search_broker.plugin import BackendError

M = TypeVar("M")

# Searches fail at once for this long after a failed load, rather than each wait for a download.
_SECONDS_BETWEEN_LOADS = 30
_in_use: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()


class Loader(Generic[M]):
    """A reload keeps the model: a second copy would stay in the allocator even once it is freed.

    `key` and the files in `folder` say which models are the same.
    """

    def __init__(self, build: Callable[[], M], key: Hashable, folder: Path | None) -> None:
        self._build, self._key, self._folder = build, key, folder
        self._loaded: M | None = None
        self._failure: BackendError | None = None
        self._next_load = 0.0
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="search-broker-loader")

    async def get(self) -> M:
        if (model := self._loaded) is not None:
            return model
        return await asyncio.wrap_future(self._thread.submit(self._load))

    def close(self) -> None:
        """Those who wait for the model still get it."""
        with suppress(RuntimeError):  # It is closed already.
            self._thread.submit(self._unload)
        self._thread.shutdown(wait=False)

    def _load(self) -> M:
        if self._loaded:
            return self._loaded
        if self._failure and time.monotonic() < self._next_load:
            raise self._failure.with_traceback(None)
        try:
            with reported("could not be loaded"):
                files = sorted(self._folder.rglob("*")) if self._folder else []
                key = (self._key, *((f, f.stat().st_mtime_ns) for f in files if f.is_file()))
                model: M = _in_use.get(key) or _in_use.setdefault(key, self._build())
        except BackendError as error:
            self._failure, self._next_load = error, time.monotonic() + _SECONDS_BETWEEN_LOADS
            raise
        self._loaded = model
        return model

    def _unload(self) -> None:
        """A closed broker is freed only by a full collection, which a server seldom runs."""
        self._loaded = None


@contextmanager
def reported(problem: str) -> Iterator[None]:
    try:
        yield
    except BackendError:
        raise
    except Exception as error:
        raise BackendError(f"the model {problem}", detail=str(error)) from error
