"""Real OpenSearch, beside another backend, goes down and comes back under 50 searches a second."""

import asyncio
import time
from collections import Counter
from itertools import count, takewhile

from benchmarks.engines import load_opensearch
from benchmarks.faults.corpus import Corpus
from benchmarks.faults.load import broker, closed_loop, open_loop
from benchmarks.faults.result import Result
from tests.support.opensearch import private_opensearch

PER_SECOND = 50
OUTAGE_SECONDS = 4
LONGEST_RECOVERY = 35  # the breaker's longest pause, and a probe


async def run(stubs, options):
    result, other = Result(), stubs.script("other", latency=0.005)

    def settings(*servers):
        keyword = {"type": "opensearch", "url": [each.url for each in servers], "index": "docs"}
        return {"backends": {"keyword": keyword | {"search_fields": ["title"]}, "other": other}}

    with private_opensearch() as victim, private_opensearch() as replica:
        for server in (victim, replica):
            load_opensearch(server.url, "docs", Corpus().documents())
        async with (
            broker(settings(victim)) as alone,
            broker(settings(victim, replica)) as replicated,
        ):
            for label, harm, heal in (
                ("Killed", victim.kill, victim.start),
                ("Stopped", victim.stop, victim.start),
                ("Paused", victim.pause, victim.resume),
            ):
                await closed_loop(replicated, 200, at_once=4)
                outage = asyncio.create_task(_outage(harm, heal, alone))
                one, two = await asyncio.gather(_load(alone, outage), _load(replicated, outage))
                result.add(f"{label}: searches", one.total())
                result.add(f"{label}: failed", one["failed"] + one["refused"], at_most=0)
                result.add(f"{label}: back to whole answers, s", await outage, at_most=30)
                # Calls that a replica swallows before it is first seen to hang are lost.
                most = None if label == "Paused" else 0
                not_whole = two.total() - two["whole"]
                result.add(f"{label}: not whole, with a replica", not_whole, at_most=most)
    return result


async def _outage(harm, heal, search):
    """Returns how long after the server was ready again an answer was whole."""
    await asyncio.sleep(1)
    await asyncio.to_thread(harm)
    await asyncio.sleep(OUTAGE_SECONDS)
    await asyncio.to_thread(heal)
    healed = time.monotonic()
    while await search("query") != "whole" and time.monotonic() - healed < LONGEST_RECOVERY:
        await asyncio.sleep(0.1)
    return time.monotonic() - healed


async def _load(search, outage):
    schedule = takewhile(lambda _: not outage.done(), count(step=1 / PER_SECOND))
    return Counter(sample.outcome for sample in await open_loop(search, schedule))
