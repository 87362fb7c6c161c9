"""The door: a bounded number of searches at work, a bounded queue, and refusal past that.

Whole searches are shed here, so that those let in get whole answers.
"""

import asyncio
from collections import OrderedDict

from search_broker.model.clock import now
from search_broker.model.errors import Overloaded

# Once the queue stands, the newest search goes first, since it can still make its deadline
# (Maurer, "Fail at Scale", 2015). Now and then the oldest does, so that none waits for ever.
_STANDING = 0.1
_OLDEST_EVERY = 32
# So few at once that they hardly slow each other.
_LIGHT_LOAD = 8
_SMOOTHING = 0.1


class Limit:
    """How many searches to run at once: fewer while crowding takes them near their deadlines."""

    def __init__(self, most: int) -> None:
        self.value = self._most = float(most)
        self.usual = 0.0
        """How long a search has been taking."""
        self._least = min(_LIGHT_LOAD, most)
        self._uncrowded: float | None = None

    def observe(self, took: float, timeout: float, company: int) -> None:
        self.usual += _SMOOTHING * (took - self.usual)
        if self._uncrowded is None:
            self._uncrowded = took
        elif company < _LIGHT_LOAD:
            self._uncrowded += _SMOOTHING * (took - self._uncrowded)
        # A backend that is slow for everyone, however few, is no reason to turn searches away.
        if took > timeout / 4 and took > 2 * self._uncrowded:
            self.value = max(self.value - 0.5, self._least)
        elif self.value < self._most:
            self.value = min(self.value + 0.25, self._most)


class Admission:
    def __init__(self, max_in_flight: int, max_waiting: int) -> None:
        self.in_flight = 0
        self.limit = Limit(max_in_flight)
        self._max_waiting = max_waiting
        self._queue: OrderedDict[asyncio.Future[None], float] = OrderedDict()
        self._turns = 0

    @property
    def waiting(self) -> int:
        return len(self._queue)

    def is_busy(self) -> bool:
        return bool(self._queue)

    async def enter(self, timeout: float | None) -> None:
        """Take a place, which `leave` must give back. With no timeout, wait as long as it takes."""
        if self.in_flight + 1 <= self.limit.value and not self._queue:
            self.in_flight += 1
            return
        if len(self._queue) >= self._max_waiting:
            raise Overloaded(
                f"{self.in_flight} searches are running and {self.waiting} waiting; "
                "start fewer at once, or raise `admission.max_waiting`"
            )
        turn = asyncio.get_running_loop().create_future()
        self._queue[turn] = now()
        # Starting with too little time left would only spend the backends' work on a timeout.
        patience = timeout and max(timeout - 2 * self.limit.usual, timeout / 4)
        try:
            async with asyncio.timeout(patience):
                await turn
        except BaseException as error:
            if self._queue.pop(turn, None) is None and not turn.cancelled():
                self.leave()  # The place was handed over just as the wait ended.
            if isinstance(error, TimeoutError):
                raise Overloaded("other searches took up the time allowed for this one") from None
            raise

    def leave(self) -> None:
        self.in_flight -= 1
        while self._queue and self.in_flight + 1 <= self.limit.value:
            self._turns += 1
            is_standing = now() - next(iter(self._queue.values())) > _STANDING
            turn, _ = self._queue.popitem(last=is_standing and self._turns % _OLDEST_EVERY != 0)
            if not turn.done():
                self.in_flight += 1
                turn.set_result(None)
