"""Turning whatever a plug-in raises into one kind of error."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from search_broker.model.errors import BackendError, Fault

T = TypeVar("T")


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
        fault = Fault.UNAVAILABLE if isinstance(error, ConnectionError) else Fault.BROKEN
        raise BackendError(f"raised {type(error).__name__}", fault, detail=str(error)) from error
