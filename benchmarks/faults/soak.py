"""Random faults and cancellations, with hedging, replicas and a cache all on."""

import asyncio
import random
from collections import Counter

import psutil

from benchmarks.faults.load import broker, closed_loop
from benchmarks.faults.result import Result
from benchmarks.stub_backend import FAULTS

ROUNDS = 10
AT_ONCE = 48
# The broker's pools close a connection that has been idle for 4 s, at their next sweep.
POOLS_DRAIN_IN = 8.5


async def run(stubs, options):
    chance, outcomes, process = random.Random(0), Counter(), psutil.Process()
    faults = dict.fromkeys(FAULTS, 0.003)
    a, b, c = (stubs.script(name, faults=faults) for name in "abc")
    backends = {
        "replicated": a | {"url": [a["url"], b["url"]], "hedge": True},
        "cached": c | {"cache": {"ttl": "1s", "max_size": "1MB"}},
    }

    async def erratic(_):
        patience = chance.uniform(0, 0.03) if chance.random() < 0.1 else None
        try:
            async with asyncio.timeout(patience):
                outcomes[await search(f"query {chance.randrange(3000)}")] += 1
        except TimeoutError:
            outcomes["cancelled"] += 1

    memory, sockets, tasks = [], [], []
    sockets_before, tasks_before = len(process.net_connections()), len(asyncio.all_tasks())
    async with broker({"timeout": "150ms", "depth": 10, "backends": backends}) as search:
        for _ in range(ROUNDS):
            # One backend at a time is sick enough to open its breaker.
            sick = chance.choice("abc")
            for share, faults_now in ((0.1, dict.fromkeys(FAULTS, 0.1)), (0.9, faults)):
                stubs.script(sick, faults=faults_now)
                await closed_loop(erratic, round(share * options.searches / ROUNDS), AT_ONCE)
            memory.append(process.memory_info().rss / 2**20)
            sockets.append(len(process.net_connections()))
            tasks.append(len(asyncio.all_tasks()) - tasks_before)
        await asyncio.sleep(POOLS_DRAIN_IN)
        sockets_left = len(process.net_connections()) - sockets_before

    result = Result()
    for outcome, searches in outcomes.most_common():
        result.add(f"Searches {outcome}", searches)
    result.add("Memory after a fifth, MiB", memory[1])
    result.add("Memory at the end, MiB", memory[-1], at_most=memory[1] + 5)
    result.add("Most sockets after a round", max(sockets), at_most=3 * AT_ONCE)
    result.add("Sockets left once idle", sockets_left, at_most=0)
    result.add("Most tasks left after a round", max(tasks), at_most=0)
    return result
