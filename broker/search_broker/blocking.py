"""The broker for code that does not await: scripts, notebooks, Django, Streamlit."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Mapping
from functools import wraps
from os import PathLike
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from search_broker.broker import Broker

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[Broker, P], Awaitable[T]],
) -> Callable[Concatenate[BlockingBroker, P], T]:
    @wraps(method)
    def wait(self: BlockingBroker, /, *args: P.args, **kwargs: P.kwargs) -> T:
        bound: Callable[P, Awaitable[T]] = getattr(self.broker, method.__name__)
        return self.broker.loop_owner.wait_for(lambda: bound(*args, **kwargs))

    return wait


def _iterating(
    method: Callable[Concatenate[Broker, P], AsyncGenerator[T]],
) -> Callable[Concatenate[BlockingBroker, P], Generator[T]]:
    @wraps(method)
    def iterate(self: BlockingBroker, /, *args: P.args, **kwargs: P.kwargs) -> Generator[T]:
        items, wait_for = method(self.broker, *args, **kwargs), self.broker.loop_owner.wait_for
        try:
            while (item := wait_for(lambda: anext(items, None))) is not None:
                yield item
        except GeneratorExit:
            wait_for(items.aclose)
            raise

    return iterate


class BlockingBroker:
    """A `Broker` whose methods block. Any thread may use it, and so may a forked child.

    The broker inside, `broker`, can then be awaited from any event loop.
    """

    @classmethod
    def from_yaml(cls, path: str | PathLike[str]) -> Self:
        """Build one from a YAML file, without touching the network."""
        return cls(Broker.from_yaml(path))

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        """Build one from the mapping that a YAML file would hold."""
        return cls(Broker.from_dict(settings))

    def __init__(self, broker: Broker | BlockingBroker) -> None:
        if not isinstance(broker, Broker | BlockingBroker):
            raise TypeError(f"expected a Broker or a BlockingBroker, not {type(broker).__name__}")
        self.broker: Broker = broker.broker if isinstance(broker, BlockingBroker) else broker
        self.broker.loop_owner.is_shared = True

    search = _blocking(Broker.search)
    stream = _iterating(Broker.stream)
    upsert = _blocking(Broker.upsert)
    get = _blocking(Broker.get)
    delete = _blocking(Broker.delete)
    sync = _blocking(Broker.sync)
    prepare = _blocking(Broker.prepare)

    async def run(self, work: Callable[[], Awaitable[T]]) -> T:
        """Await one of `broker`'s methods from any event loop, which does not become its owner."""
        return await self.broker.loop_owner.run(work)

    def close(self) -> None:
        """Close the broker's connections. Closing twice is harmless, and exit does it too."""
        self.broker.loop_owner.wait_for(self.broker.aclose)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()
