"""A cached description of an index, which a write can make obsolete."""

import math
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Generic, TypeVar
from weakref import WeakSet

from search_broker.model.refreshing import Refreshing

T = TypeVar("T")


class Renewable(Generic[T]):
    def __init__(self, load: Callable[[], Awaitable[T]], max_age: float) -> None:
        self._new = partial(Refreshing, load, max_age)
        self._in_use: WeakSet[Refreshing[T]] = WeakSet()
        self._latest: T | None = None
        self.renew()

    def renew(self) -> None:
        """Unlike after `expire`, no later caller gets the old value, or a load begun earlier."""
        self.current: Refreshing[T] = self._new()
        self._in_use.add(self.current)

    async def latest(self, deadline: float) -> T | None:
        """For what seldom changes. Only the first load is waited for, and then briefly."""
        value = await self.current.get_or_none(deadline if self._latest is None else -math.inf)
        self._latest = value or self._latest
        return self._latest

    async def aclose(self) -> None:
        for each in list(self._in_use):
            await each.aclose()
