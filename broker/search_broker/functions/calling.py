"""Calling an application's function, plain or async, without letting it block the event loop."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from search_broker.functions.workers import Workers
from search_broker.loops.crossing import await_on, awaited_from, running_loop
from search_broker.model.errors import ConfigError

T = TypeVar("T")

MAX_THREADS = 32


class Caller:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        self._workers = Workers(MAX_THREADS)
        self._creating_loop = running_loop()

    async def call(self, read: Callable[[Any], T], /, *args: Any, **kwargs: Any) -> T:
        """`read` takes the result. It runs in the thread too, since a generator may block."""

        def call_and_read() -> T | Awaitable[Any]:
            found = self._function(*args, **kwargs)
            return found if inspect.isawaitable(found) else read(found)

        found = call_and_read() if self._is_async else await self._workers.run(call_and_read)
        return read(await self._await(found)) if inspect.isawaitable(found) else found

    def close(self) -> None:
        self._workers.close()

    async def _await(self, pending: Awaitable[Any]) -> Any:
        """Its pools and sessions are likely to belong to the loop that built the broker."""
        if self._creating_loop and self._creating_loop is awaited_from.get():
            return await await_on(self._creating_loop, lambda: pending, is_ours=False)
        return await pending


def require_two_parameters(function: Callable[..., Any], otherwise: str) -> None:
    try:
        with suppress(ValueError):  # Some callables have no signature to read.
            inspect.signature(function).bind("query", [])
    except TypeError:
        raise ConfigError(otherwise) from None
