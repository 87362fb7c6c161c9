"""Timing that holds up on a noisy machine: short turns, interleaved, and medians over them."""

import asyncio
import gc
import time
from dataclasses import dataclass
from itertools import cycle, islice
from statistics import median


@dataclass(frozen=True)
class Timing:
    cpu_ms: float  # for one search, in this process and all its threads
    p50_ms: float
    per_second: float


async def interleaved(searches, queries, *, at_once, rounds, per_round, clocks=None):
    """A Timing for each of the named `searches`. Within a round, all get the same queries.

    `clocks` tell the CPU time of those that run in another process.
    """
    names = list(searches)
    turns = {name: [] for name in names}
    supply = cycle(queries)
    for name in names:  # connections are opened off the clock
        await measure(searches[name], list(islice(supply, 2 * at_once)), at_once)
    for _ in range(rounds):
        batch = list(islice(supply, per_round))
        for name in names:
            gc.collect()  # nobody pays for another's garbage
            clock = clocks[name] if clocks else time.process_time
            turns[name].append(await measure(searches[name], batch, at_once, clock))
        names.append(names.pop(0))  # nobody always goes first
    return {name: median_of(taken) for name, taken in turns.items()}


def median_of(timings):
    return Timing(
        cpu_ms=median(each.cpu_ms for each in timings),
        p50_ms=median(each.p50_ms for each in timings),
        per_second=median(each.per_second for each in timings),
    )


async def warm_up(search, queries, count):
    await latencies_ms(search, islice(cycle(queries), count), at_once=8)


async def measure(search, queries, at_once, clock=time.process_time):
    cpu_started, started = clock(), time.perf_counter()
    latencies = await latencies_ms(search, queries, at_once)
    cpu, elapsed = clock() - cpu_started, time.perf_counter() - started
    return Timing(1000 * cpu / len(queries), median(latencies), len(queries) / elapsed)


async def latencies_ms(search, queries, at_once):
    """Run every query once, from `at_once` callers that each wait for their last answer."""
    waiting, latencies = iter(queries), []

    async def caller():
        for query in waiting:
            started = time.perf_counter()
            await search(query)
            latencies.append(1000 * (time.perf_counter() - started))

    async with asyncio.TaskGroup() as callers:
        for _ in range(at_once):
            callers.create_task(caller())
    return latencies
