"""When to send a second copy of a slow call (Dean and Barroso, "The Tail at Scale", 2013)."""

from collections import deque

from search_broker.resilience.budget import Budget

_WINDOW = 256
# Enough calls to have a 95th percentile, and so that sorting them costs each next to nothing.
_CALLS_PER_UPDATE = 20
# At p95 itself, healthy calls would use up the 5% allowed and leave nothing for real stalls.
_MARGIN = 1.5
_SHORTEST_DELAY = 0.002


class Hedge:
    def __init__(self) -> None:
        self.delay: float | None = None
        """How long a call may take before it is hedged. None until enough have been seen."""
        self.allowed = Budget(calls_per_extra=20, most_saved=10, starts_full=False)
        self._latencies: deque[float] = deque(maxlen=_WINDOW)
        self._calls = 0

    def observe(self, latency: float) -> None:
        self.allowed.earn()
        self._latencies.append(latency)
        self._calls += 1
        if self._calls % _CALLS_PER_UPDATE == 0:
            p95 = sorted(self._latencies)[len(self._latencies) * 95 // 100 - 1]
            self.delay = max(_MARGIN * p95, _SHORTEST_DELAY)
