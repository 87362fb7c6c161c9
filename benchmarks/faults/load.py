"""Contenders, each yielding `search(text)` that names its outcome, and ways to load them."""

import asyncio
import time
from contextlib import asynccontextmanager
from typing import NamedTuple

import aiohttp
import msgspec

from benchmarks.timing import latencies_ms
from search_broker import Broker, Overloaded, SearchFailed, reciprocal_rank_fusion


class Sample(NamedTuple):
    due: float  # in seconds from the start
    took: float
    outcome: str  # whole, degraded, refused or failed


@asynccontextmanager
async def broker(settings, **arguments):
    async with Broker.from_dict(settings) as instance:
        await instance.prepare()

        async def search(text):
            try:
                response = await instance.search(text, **arguments)
            except Overloaded:
                return "refused"
            except SearchFailed:
                return "failed"
            return "degraded" if response.degraded else "whole"

        yield search


@asynccontextmanager
async def plain(settings):
    """`gather` over aiohttp with the same timeout, fusing whichever lists arrive."""
    urls = [backend["url"] for backend in settings["backends"].values()]
    timeout = aiohttp.ClientTimeout(total=int(settings["timeout"].removesuffix("ms")) / 1000)

    async def ask(url, text):
        body = {"query": text, "limit": settings.get("depth", 50)}
        async with session.post(url, json=body, raise_for_status=True) as response:
            return [hit["id"] for hit in msgspec.json.decode(await response.read())["hits"]]

    async def search(text):
        answers = await asyncio.gather(*(ask(url, text) for url in urls), return_exceptions=True)
        lists = [answer for answer in answers if isinstance(answer, list)]
        if not lists:
            return "failed"
        reciprocal_rank_fusion(lists, top_k=10)
        return "whole" if len(lists) == len(urls) else "degraded"

    async with aiohttp.ClientSession(timeout=timeout) as session:
        yield search


async def closed_loop(search, searches, at_once=1):
    """Each caller waits for its last answer. Returns the latencies in milliseconds."""
    return await latencies_ms(search, (f"query {n}" for n in range(searches)), at_once)


async def open_loop(search, schedule):
    """Start a search at each time of `schedule`, whether or not the earlier ones have ended.

    Each is timed from when it was due, so a busy event loop cannot hide its own delay.
    """
    samples, started = [], time.monotonic()

    async def timed(text, due):
        outcome = await search(text)
        samples.append(Sample(due, time.monotonic() - started - due, outcome))

    async with asyncio.TaskGroup() as group:
        for number, due in enumerate(schedule):
            if (early := started + due - time.monotonic()) > 0:
                await asyncio.sleep(early)
            group.create_task(timed(f"query {number}", due))
    return sorted(samples)
