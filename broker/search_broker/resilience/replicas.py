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
        self.answered_in = 0.0
        """How long its last answer took. Unlike `latency`, this does not fade."""
        self.is_doubted = False
        """Its last call brought no answer, whoever was to blame."""
        self._measured_at = 0.0

    def begin(self) -> bool:
        """Start a call. Returns whether it is a probe."""
        self.in_flight += 1
        return self.breaker.begin()

    def end(self, verdict: Verdict, is_probe: bool, took: float, now: float) -> None:
        self.in_flight -= 1
        self.is_doubted = verdict is not Verdict.HEALTHY
        if not self.is_doubted:
            self.answered_in = took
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


def choose(replicas: Sequence[Replica[T]], now: float, insist: bool) -> Replica[T] | None:
    """A replica that is not set aside. With `insist`, any replica is better than none."""
    allowed = [replica for replica in replicas if replica.breaker.allows(now)]
    return _draw(replicas if insist and not allowed else allowed, now)


def choose_second(
    replicas: Sequence[Replica[T]], now: float, first: Replica[T]
) -> Replica[T] | None:
    """Another replica if one is healthy. A second attempt is the last, so a probe comes last."""
    others = [replica for replica in replicas if replica is not first]
    if healthy := [replica for replica in others if not replica.breaker.is_open]:
        return _draw(healthy, now)
    # In a rolling restart, the one set aside earlier is back by the time this one goes.
    return _draw(others, now) if first.breaker.is_open else first


def _draw(replicas: Sequence[Replica[T]], now: float) -> Replica[T] | None:
    if len(replicas) < 2:
        return replicas[0] if replicas else None
    return random.choices(replicas, [replica.appeal(now) for replica in replicas])[0]
