"""Virtual time: when the event loop has nothing to do, its clock jumps to the next timer."""

import asyncio
from contextlib import contextmanager
from unittest.mock import patch


class Clock:
    def __init__(self, now):
        self.now = now

    def stall(self, seconds):
        """Pass time without letting the loop run, as blocking code does."""
        self.now += seconds


@contextmanager
def virtual_time():
    loop = asyncio.get_running_loop()
    clock = Clock(float(round(loop.time())))
    select = loop._selector.select

    def jump(timeout):
        if timeout is None:  # no timer is set, so only a thread can wake the loop
            return select(0.05)
        events = select(0)
        if not events:
            clock.now += timeout
        return events

    with (
        patch.object(loop, "time", lambda: clock.now),
        patch.object(loop._selector, "select", jump),
    ):
        yield clock
