"""Sharing a model's threads among callers."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from search_broker.plugin import Vector

_Job = tuple[Callable[[str], Vector], str, Future[Vector]]


class Workers:
    """Each thread runs one text at a time. So nothing is padded, and a vector cannot depend on
    other texts, as it does in a batch with 8-bit weights. Callers take turns, a text each, so a
    query never waits for the whole of a write."""

    def __init__(self, count: int) -> None:
        self._threads = ThreadPoolExecutor(count, thread_name_prefix="search-broker-embedder")
        self._lock = threading.Lock()
        self._callers: deque[deque[_Job]] = deque()

    async def map(self, embed: Callable[[str], Vector], texts: Sequence[str]) -> list[Vector]:
        """If this fails or is cancelled, texts that have not started never do."""
        jobs = [(embed, text, Future[Vector]()) for text in texts]
        results = [asyncio.wrap_future(result) for _, _, result in jobs]
        if jobs:
            with self._lock:
                self._callers.append(deque(jobs))
        for _ in jobs:
            self._threads.submit(self._run_next)
        try:
            return [await result for result in results]
        except BaseException:
            for result in results:
                result.cancel()
            raise

    def _run_next(self) -> None:
        with self._lock:
            jobs = self._callers.popleft()
            embed, text, result = jobs.popleft()
            if jobs:
                self._callers.append(jobs)
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(embed(text))
            except BaseException as error:  # A panic in the tokenizer is not an Exception.
                result.set_exception(error)
