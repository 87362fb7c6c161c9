"""What happens around a write: it waits for room, is never interrupted, and is reported."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Coroutine, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import structlog
from prometheus_client import Counter
from starlette.requests import ClientDisconnect

from search_broker.model.clock import milliseconds, now
from search_broker.model.errors import InvalidQuery, Overloaded, WriteFailed
from search_broker.model.results import Report, WriteResponse, without_details
from search_broker.server.problems import Refusal, refusal_for
from search_broker.settings.server import ServerSettings

# Changes are made one at a time, so this keeps the backends busy while the next is embedded.
_ROOM_IN_BODIES = 2

log = structlog.get_logger("search_broker")

_writes = Counter("search_broker_writes", "Writes, by outcome.", ["operation", "outcome"])
_documents = Counter(
    "search_broker_documents_written", "Documents upserted or deleted.", ["operation"]
)


class WriteRoom:
    """Bounds the memory of a process's writes. They cannot be shed, so they wait, unread."""

    def __init__(self) -> None:
        self._taken = 0
        self._queue, self._freed = asyncio.Lock(), asyncio.Event()

    @asynccontextmanager
    async def reserve(
        self, headers: Mapping[str, str], limits: ServerSettings
    ) -> AsyncIterator[None]:
        size = most = limits.max_write_size
        if "transfer-encoding" not in headers:
            size = min(int(headers.get("content-length", 0)), most)
        try:
            async with asyncio.timeout(limits.client_timeout), self._queue:
                while self._taken + size > _ROOM_IN_BODIES * most:
                    self._freed.clear()
                    await self._freed.wait()
        except TimeoutError:
            raise Refusal(503, "too many writes at once", {"retry-after": "1"}) from None
        self._taken += size
        try:
            yield
        finally:
            self._taken -= size
            self._freed.set()


async def uninterrupted(write: Coroutine[Any, Any, WriteResponse]) -> WriteResponse:
    """Run a write to its end, even if its client leaves or uvicorn stops waiting for it."""
    task = asyncio.create_task(write)
    with anyio.CancelScope(shield=True):
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
    return task.result()


async def reported(operation: str, write: Awaitable[WriteResponse]) -> WriteResponse:
    started = now()

    def report(outcome: str, backends: dict[str, Report] | None, count: int = 0) -> None:
        _writes.labels(operation, outcome).inc()
        _documents.labels(operation).inc(count)
        (log.info if outcome in ("ok", "refused") else log.warning)(
            "write",
            operation=operation,
            outcome=outcome,
            count=count,
            backends=without_details(backends or {}),  # A service's words can quote a document.
            took_ms=milliseconds(now() - started),
        )

    try:
        response = await write
    except (InvalidQuery, Overloaded, WriteFailed, Refusal) as error:
        problem = refusal_for(error).problem
        outcome = "overloaded" if problem.status == 503 else "failed"
        report("refused" if problem.status < 500 else outcome, problem.backends)
        raise
    except ClientDisconnect:
        raise
    except Exception:
        report("failed", None)
        raise
    report("ok", response.backends, response.count)
    return response
