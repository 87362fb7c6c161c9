"""Who is to blame when a call fails. Breakers, retries and reports all go by this."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from msgspec import Struct

from search_broker.model.errors import BackendError, Fault, Unenforceable
from search_broker.model.results import Status
from search_broker.resilience.breaker import Verdict

T = TypeVar("T")

# A timer later than this means that the loop was blocked, and the reply may have come in time.
_STALLED = 0.05


class TimedOut(BackendError):
    """A call ran out of time."""


class CircuitOpen(BackendError):
    """The service was not asked, since it has been failing."""


class Terms(Struct, frozen=True, gc=False):
    """The conditions under which one search calls one service."""

    started: float
    deadline: float
    fair: float
    """How long the settings give the service. Only running out of this is its fault."""
    insist: bool = False
    """The search fails without this call, so an open breaker should let it through."""

    def verdict_on_silence(self, called: float, now: float) -> Verdict:
        """A caller's short deadline, a slow embedder or a blocked loop is not its fault."""
        had_its_time = now - self.started >= 0.9 * self.fair and now - called >= 0.5 * self.fair
        return Verdict.SICK if had_its_time and now - self.deadline < _STALLED else Verdict.UNKNOWN


def verdict_on(error: BackendError) -> Verdict:
    return Verdict.UNKNOWN if error.fault is Fault.REJECTED else Verdict.SICK


def retry_delay(error: BackendError, elsewhere: bool) -> float | None:
    """How long to wait before a second attempt, or None if there should not be one."""
    if error.fault is Fault.UNAVAILABLE:
        return 0.0 if elsewhere else error.retry_after or 0.0
    return error.retry_after if error.fault is Fault.THROTTLED else None


async def contained(call: Awaitable[T]) -> T:
    """Await a plug-in, letting out only `BackendError` and real cancellation."""
    task = asyncio.current_task()
    assert task is not None
    cancellations = task.cancelling()
    try:
        return await call
    except BackendError:
        raise
    except asyncio.CancelledError as error:
        if task.cancelling() > cancellations:
            raise
        # Nobody cancelled this task, so the plug-in leaked a cancellation of its own.
        raise BackendError("raised CancelledError") from error
    except Exception as error:
        raise as_backend_error(error) from error


def as_backend_error(error: Exception) -> BackendError:
    if isinstance(error, BackendError):
        return error
    fault = Fault.UNAVAILABLE if isinstance(error, ConnectionError) else Fault.BROKEN
    return BackendError(f"raised {type(error).__name__}", fault, detail=str(error))


def status_of(error: BackendError) -> Status:
    if isinstance(error, Unenforceable | CircuitOpen):
        return "skipped"
    return "timeout" if isinstance(error, TimedOut) else "error"
