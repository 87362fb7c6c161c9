"""When a backend should rank on ids alone."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Literal

import msgspec

from search_broker.model.contracts import Adapter, Candidate
from search_broker.resilience.guard import Guard

# Below this, the extra request costs this process more than the smaller reply saves it.
_LEAST_SAVED_BYTES = 96_000
# Under load a request costs less, and the engine's time is what is scarce.
_LEAST_SAVED_BYTES_UNDER_LOAD = 32_000
# A backend whose winners mostly take another's fields seldom pays for that request.
_LEAST_READ_SHARE = 0.25
# The weight of the latest search in a running average.
_RECENT = 0.05
# An embedded engine pays for each document, however small. Its fetch costs about 15 of them.
_LEAST_UNUSED_IF_EMBEDDED = 20
# About what OpenSearch takes to load, encode and send one byte of a document.
_SECONDS_PER_BYTE = 25e-9
# How many times as long it takes if it highlights the document too.
_HIGHLIGHTING = 10
# What a fetch may take over a fast link, where a little latency is traded for much less load.
_QUICK_FETCH = 0.005
_FETCHES_TO_JUDGE = 8
# A busy machine slows fetches too, and is when deferring helps most. So a quick one is
# remembered for long, and a link that seems slow is soon tried again.
_QUICKEST_COUNTS_FOR = 60.0
_TRY_AGAIN_AFTER = 5.0


class DeferralPolicy:
    """Whether deferring pays, from the sizes and round trips seen so far."""

    def __init__(self, setting: bool | Literal["auto"], guard: Guard[Adapter]) -> None:
        self._guard = guard
        self._setting = setting
        self._is_embedded = guard.plugins[0].is_embedded
        self._document_size = 0.0
        self._read_share = 1.0
        self._fetch_times: deque[float] = deque(maxlen=_FETCHES_TO_JUDGE)
        self._round_trip = 0.0
        self._forget_at = self._try_again_at = self._off_until = -math.inf

    def pays(self, unused: int, time_left: float, now: float, highlight: bool = False) -> bool:
        """`unused` is how many of the candidates cannot be among the winners."""
        if self._setting != "auto":
            return self._setting and 2 * self._guard.latency <= time_left
        if now < self._off_until:
            return False
        saved = unused * self._document_size * (_HIGHLIGHTING if highlight else 1)
        saved_time = saved * _SECONDS_PER_BYTE
        least = _LEAST_SAVED_BYTES if self._guard.is_idle else _LEAST_SAVED_BYTES_UNDER_LOAD
        saves_enough = saved >= least * max(self._read_share, _LEAST_READ_SHARE) or (
            self._is_embedded and unused >= _LEAST_UNUSED_IF_EMBEDDED
        )
        if not saves_enough or 4 * (self._guard.latency - saved_time) > time_left:
            return False
        is_too_far = self._round_trip > _QUICK_FETCH + saved_time
        return not (is_too_far and now < self._try_again_at)

    def saw_documents(self, candidates: Sequence[Candidate]) -> None:
        sizes = [len(c.fields) for c in candidates[:8] if type(c.fields) is msgspec.Raw]
        if sizes:
            size = sum(sizes) / len(sizes)
            weight = _RECENT if self._document_size else 1
            self._document_size += weight * (size - self._document_size)

    def saw_list(self) -> None:
        self._read_share *= 1 - _RECENT

    def saw_read(self) -> None:
        """Some hit wanted its fields from a list, which would have taken a fetch."""
        self._read_share = min(self._read_share + _RECENT, 1)

    def saw_failure(self, now: float) -> None:
        """Deferring failed where a plain search did not."""
        self._off_until = now + _TRY_AGAIN_AFTER

    def saw_lone_fetch(self, took: float, now: float) -> None:
        """Only a fetch with nothing else in flight tells of the link rather than of the load."""
        self._fetch_times.append(took)
        self._try_again_at = now + _TRY_AGAIN_AFTER
        if len(self._fetch_times) == _FETCHES_TO_JUDGE:
            quickest = min(self._fetch_times)
            if quickest < self._round_trip or now >= self._forget_at:
                self._round_trip, self._forget_at = quickest, now + _QUICKEST_COUNTS_FOR
