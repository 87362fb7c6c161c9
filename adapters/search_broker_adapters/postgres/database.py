"""Connections to one database, and what its failures mean.

Nothing outlives a transaction, neither a setting nor a prepared statement, so a pooler such as
PgBouncer may stand in between. asyncpg's own pool would hold a cancelled caller until the server
answered, and would hand out connections that had been dropped.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from search_broker.plugin import BackendError, ConfigError, Fault, needs_extra, now
from search_broker_adapters.postgres.settings import PostgresSettings

if TYPE_CHECKING:
    import asyncpg

T = TypeVar("T")
Connection: TypeAlias = "asyncpg.Connection[asyncpg.Record]"

_CONNECT_SECONDS, _RELEASE_SECONDS = 10, 2
# A firewall may forget an idle connection and tell neither end.
_LONGEST_IDLE = 120
# The server's own limit only backs up cancellation, so it comes a little later.
_GRACE = 1.0
_LONGEST_STATEMENT = 86_400

# A writer must see what was committed while it waited for a lock.
_WRITING = "ISOLATION LEVEL READ COMMITTED"

_UNAVAILABLE = ("PostgreSQL is unavailable", Fault.UNAVAILABLE)
_BY_SQLSTATE = {
    "08": _UNAVAILABLE,
    "22": ("PostgreSQL refused a value", Fault.REJECTED),
    "23": ("a constraint of the table refused a document", Fault.REJECTED),
    "23505": ("a unique key is taken by another row, perhaps in another scope", Fault.REJECTED),
    "25006": ("the database is read-only", Fault.REJECTED),
    "28": ("PostgreSQL refused the credentials", Fault.BROKEN),
    "3D": ("there is no such database", Fault.BROKEN),
    "3F": ("there is no such schema", Fault.BROKEN),
    "40": ("the transaction met another", Fault.UNAVAILABLE),
    "42501": ("the database user lacks a privilege", Fault.BROKEN),
    "53300": ("PostgreSQL has too many connections", Fault.THROTTLED),
    "54": ("the request is past a limit of PostgreSQL", Fault.REJECTED),
    "55P03": ("the table is locked", Fault.UNAVAILABLE),
    "57": _UNAVAILABLE,
}


class Outdated(BackendError):
    """The statement does not fit the table, which may have changed since it was described."""


class Database:
    def __init__(self, settings: PostgresSettings) -> None:
        try:
            import asyncpg
        except ImportError:
            raise ConfigError(needs_extra("the `postgres` backend", "postgres")) from None
        self._driver = asyncpg
        self._url = settings.url
        self._slots = asyncio.Semaphore(settings.max_connections)
        self._idle: list[tuple[Connection, float]] = []
        self._tasks: set[asyncio.Task[Any]] = set()
        self._is_closed = False

    @asynccontextmanager
    async def transaction(
        self, deadline: float = math.inf, *, setup: str = "", writes: bool = False
    ) -> AsyncIterator[Connection]:
        """If the caller is cancelled, so is its statement, without the caller waiting."""
        # Compiling a statement takes longer than a search may.
        begin = f"BEGIN {_WRITING if writes else 'READ ONLY'}; SET LOCAL jit = off; {setup}"
        if deadline < math.inf:
            seconds = min(max(deadline - now(), 0) + _GRACE, _LONGEST_STATEMENT)
            begin += f"; SET LOCAL statement_timeout = {int(seconds * 1000)}"
        await self._slots.acquire()
        opening = self._spawn(self._begin(begin))
        try:
            with self._as_backend_errors():
                # A connection that comes too late for this caller will serve the next.
                await asyncio.wait([opening])
                yield opening.result()
                if writes:
                    await opening.result().execute("COMMIT")
        finally:
            self._spawn(self._release(opening))

    async def aclose(self) -> None:
        self._is_closed = True
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_RELEASE_SECONDS)
        while self._idle:
            self._idle.pop()[0].terminate()
        if late := [task for task in self._tasks if task.cancel()]:
            await asyncio.wait(late)

    async def _begin(self, begin: str) -> Connection:
        while self._idle and now() - self._idle[0][1] > _LONGEST_IDLE:
            self._idle.pop(0)[0].terminate()
        while self._idle:
            # It may have been dropped. Nothing was done on it, so another can be tried.
            with suppress(Exception):
                return await _execute(self._idle.pop()[0], begin)
        try:
            connection: Connection = await self._driver.connect(
                self._url.get_secret_value(), timeout=_CONNECT_SECONDS, statement_cache_size=0
            )
        except ValueError as error:
            if isinstance(error, OSError):  # A certificate's error is both.
                raise
            # The driver's message may quote any part of the URL.
            raise BackendError("`url` has an invalid port or option") from None
        return await _execute(connection, begin)

    async def _release(self, opening: asyncio.Task[Connection]) -> None:
        try:
            with suppress(Exception):
                connection = await opening
                if connection.is_in_transaction():  # asyncpg first lets a cancellation finish.
                    await _execute(connection, "ROLLBACK")
                if self._is_closed:
                    await connection.close(timeout=_RELEASE_SECONDS)
                else:
                    self._idle.append((connection, now()))
        finally:
            self._slots.release()

    def _spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    @contextmanager
    def _as_backend_errors(self) -> Iterator[None]:
        try:
            yield
        except self._driver.PostgresError as error:
            # Not the error's DETAIL, which quotes whole rows.
            state, detail = str(getattr(error, "sqlstate", "")), str(error.args[0])
            if known := _BY_SQLSTATE.get(state) or _BY_SQLSTATE.get(state[:2]):
                raise BackendError(*known, detail=detail) from None
            kind = Outdated if state.startswith("42") else BackendError
            raise kind(f"PostgreSQL failed with SQLSTATE {state}", detail=detail) from None
        except (OSError, self._driver.InterfaceError, self._driver.InternalClientError) as error:
            raise BackendError(*_UNAVAILABLE, detail=str(error) or type(error).__name__) from None


async def _execute(connection: Connection, statement: str) -> Connection:
    """Begin or end a transaction. A connection that cannot is closed."""
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            await connection.execute(statement)
    except BaseException:
        connection.terminate()
        raise
    return connection
