"""Threads that serve the newest caller first."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor


class Pool:
    """Under overload, a queue would start every caller's work just before its deadline and finish
    nobody's. This way the oldest give up having cost nothing, and the rest are served in time."""

    def __init__(self, threads: int) -> None:
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="search-broker-reranker")
        self._lock = threading.Lock()
        self._idle = threads
        self._waiting: dict[Future[float], Callable[[], float]] = {}

    async def run(self, jobs: Sequence[Callable[[], float]]) -> list[float]:
        """The last job starts first. If this is cancelled, those that have not started never do."""
        mine = {Future[float](): job for job in jobs}
        try:
            with self._lock:
                self._waiting |= mine
                for _ in range(min(self._idle, len(mine))):
                    self._threads.submit(self._work)
                    self._idle -= 1
            return await asyncio.gather(*map(asyncio.wrap_future, mine))
        finally:
            with self._lock:
                for result in mine:
                    self._waiting.pop(result, None)

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._idle += 1
                    return
                result, job = self._waiting.popitem()
            if result.set_running_or_notify_cancel():
                try:
                    result.set_result(job())
                except BaseException as error:  # A panic in the tokenizer is not an Exception.
                    result.set_exception(error)
