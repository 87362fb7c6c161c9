"""A circuit breaker, so that a dead service stops costing its timeout."""

import random
from collections import deque
from enum import Enum, auto

# Five in a row catches an outage at once; half of twenty catches a service that limps.
_FAILURES_IN_A_ROW = 5
_WINDOW = 20
# A restart should cost about a second of answers; a long outage, a probe every half minute.
_FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 30.0


class Verdict(Enum):
    """What one call showed about a service's health."""

    HEALTHY = auto()
    SICK = auto()
    UNKNOWN = auto()


class Breaker:
    def __init__(self) -> None:
        self.is_open = False
        self._failed: deque[bool] = deque(maxlen=_WINDOW)
        self._in_a_row = 0
        self._pause = 0.0
        self._probe_at = 0.0
        self._probes = 0

    def allows(self, now: float) -> bool:
        return not self.is_open or (not self._probes and now >= self._probe_at)

    def begin(self) -> bool:
        """Start a call. Returns whether it is a probe, as any call is while it is open."""
        self._probes += self.is_open
        return self.is_open

    def end(self, verdict: Verdict, is_probe: bool, now: float) -> None:
        if is_probe:
            self._probes -= 1
            if verdict is Verdict.HEALTHY:
                self.is_open = False
            elif verdict is Verdict.SICK and self.is_open and now >= self._probe_at:
                self._open(min(2 * self._pause, _LONGEST_PAUSE), now)
        # Calls that were under way when it opened are old news.
        elif not self.is_open and verdict is not Verdict.UNKNOWN:
            self._count(verdict is Verdict.SICK, now)

    def _count(self, failed: bool, now: float) -> None:
        self._failed.append(failed)
        self._in_a_row = self._in_a_row + 1 if failed else 0
        if failed and (self._in_a_row >= _FAILURES_IN_A_ROW or 2 * sum(self._failed) >= _WINDOW):
            self._open(_FIRST_PAUSE, now)

    def _open(self, pause: float, now: float) -> None:
        self.is_open = True
        self._failed.clear()
        self._in_a_row = 0
        self._pause = pause
        # Jitter keeps many brokers from probing in step.
        self._probe_at = now + pause * random.uniform(0.75, 1)
