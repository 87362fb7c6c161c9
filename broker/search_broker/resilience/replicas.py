"""Choosing among copies of one service."""

import math
import random
from collections.abc import Sequence
from typing import Generic, TypeVar

from search_broker.resilience.breaker import Breaker, Verdict

T = TypeVar("T")

_SMOOTHING = 0.2
# A replica that was slow is hardly asked, so its record must fade for it to be tried again.
_FADES_IN = 5.0
# Differences below this are noise.
_QUICK = 0.001


class Replica(Generic[T]):
    def __init__(self, plugin: T) -> None:
        self.plugin = plugin
        self.breaker = Breaker()
        self.in_flight = 0
        self.latency = 0.0
        self._measured_at = 0.0

    def begin(self) -> bool:
        """Start a call. Returns whether it is the breaker's probe."""
        self.in_flight += 1
        return self.breaker.begin()

    def end(self, verdict: Verdict, is_probe: bool, took: float, now: float) -> None:
        self.in_flight -= 1
        self.breaker.end(verdict, is_probe, now)
        # A call that failed or was cut short shows only that an answer takes at least so long.
        if verdict is Verdict.HEALTHY or took > self.latency:
            remembered = self._remembered(now)
            self.latency = remembered + _SMOOTHING * (took - remembered)
            self._measured_at = now

    def appeal(self, now: float) -> float:
        """Equals share the load, and one that is ten times slower or busier gets a hundredth."""
        return ((self._remembered(now) + _QUICK) * (self.in_flight + 1)) ** -2

    def _remembered(self, now: float) -> float:
        return self.latency * math.exp((self._measured_at - now) / _FADES_IN)


def choose(
    replicas: Sequence[Replica[T]],
    now: float,
    *,
    insist: bool = False,
    tried: Replica[T] | None = None,
) -> Replica[T] | None:
    """A replica that is not set aside, and if possible not the one already tried."""
    allowed = [replica for replica in replicas if replica.breaker.allows(now)]
    if insist and not allowed:
        allowed = [replica for replica in replicas if replica.breaker.allows(now, insist=True)]
    if tried:
        # A second attempt is the last, so it is not spent on a probe.
        healthy = [replica for replica in allowed if not replica.breaker.is_open]
        allowed = [replica for replica in healthy if replica is not tried] or healthy
    if len(allowed) < 2:
        return allowed[0] if allowed else None
    return random.choices(allowed, [replica.appeal(now) for replica in allowed])[0]
