"""Which event loop owns a broker. Connections, queues and breakers are used on that loop alone.

The first loop to await a search owns the broker. If a blocking wrapper or a retriever calls
first, or the owner is gone, the process's background loop does.
"""

from __future__ import annotations

import asyncio
import atexit
import concurrent.futures
import os
import weakref
from collections.abc import Awaitable, Callable
from threading import RLock
from typing import TYPE_CHECKING, TypeVar

from search_broker.model.errors import BrokerError
from search_broker.search.loops import Loop, await_on, start_loop, wait_on

if TYPE_CHECKING:
    from search_broker.search.assembly import Parts

T = TypeVar("T")

_CLOSING_TIME = 2.0


class Home:
    """`assemble` gives the broker fresh parts, and returns them."""

    def __init__(self, assemble: Callable[[], Parts]) -> None:
        self.is_shared = False
        """Whether calls from other loops are passed to the owner. Otherwise they are refused."""
        self._assemble = assemble
        self._parts = assemble()
        self._loop: Loop | None = None
        self._process = _process

    def is_here(self) -> bool:
        """Whether the running loop is the owner. It becomes so if there is none."""
        here = asyncio.get_running_loop()
        if self._loop is None:
            with _process.lock:
                if self._loop is None:
                    self._settle(here)
        if here is not self._loop and not self.is_shared:
            raise BrokerError(
                "this broker belongs to another event loop; wrap it in a BlockingBroker, which "
                "any thread can use, or make one broker for each loop"
            )
        return here is self._loop

    def wait_for(self, work: Callable[[], Awaitable[T]]) -> T:
        loop = self._owner()
        return wait_on(loop, work, is_ours=loop is _process.loop)

    async def run(self, work: Callable[[], Awaitable[T]]) -> T:
        loop = self._owner()
        return await await_on(loop, work, is_ours=loop is _process.loop)

    async def aclose(self) -> None:
        _process.guests.discard(self._parts)
        if self._is_owner_alive():
            await self.run(self._parts.aclose)
        elif self._process is _process:
            await self._parts.aclose()

    def _is_owner_alive(self) -> bool:
        return self._loop is not None and self._process is _process and self._loop.is_running()

    def _owner(self) -> Loop:
        with _process.lock:
            if not self._is_owner_alive():
                if self._loop or self._process is not _process:
                    _abandon(self._parts)
                    self._parts = self._assemble()
                self._settle(_process.host(self._parts))
                weakref.finalize(self, _release, self._parts).atexit = False
            assert self._loop
            return self._loop

    def _settle(self, loop: Loop) -> None:
        self._loop, self._process = loop, _process


class _Process:
    """What a forked child must not share with its parent."""

    def __init__(self) -> None:
        self.lock = RLock()
        self.loop: Loop | None = None
        self.guests: set[Parts] = set()
        """Those on the background loop that are still open."""

    def host(self, parts: Parts) -> Loop:
        self.loop = self.loop or start_loop()
        self.guests.add(parts)
        return self.loop


def _release(parts: Parts) -> concurrent.futures.Future[None] | None:
    """Start closing what a broker left open on the background loop."""
    if parts not in _process.guests or not _process.loop:
        return None
    _process.guests.discard(parts)
    return asyncio.run_coroutine_threadsafe(parts.aclose(), _process.loop)


def _abandon(remains: object) -> None:
    """Keep connections whose loop is gone from ever being finalized, even at exit.

    They cannot be closed without it, and after a fork, trying would break the parent's.
    """
    import ctypes

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(remains))


@atexit.register
def _close_guests() -> None:
    closing = filter(None, map(_release, list(_process.guests)))
    concurrent.futures.wait(list(closing), _CLOSING_TIME)


def _start_afresh() -> None:
    global _process
    if _process.loop:
        _abandon(_process)
    _process = _Process()


_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
