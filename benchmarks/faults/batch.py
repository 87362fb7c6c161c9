"""One `gather` of many searches on healthy OpenSearch and Qdrant, with default settings."""

import asyncio
from collections import Counter

from benchmarks.engines import loaded_engines
from benchmarks.faults.corpus import DIMENSIONS, Corpus
from benchmarks.faults.load import broker
from benchmarks.faults.result import Result


async def run(stubs, options):
    result = Result()
    with loaded_engines(Corpus()) as engines:
        for size, may_refuse in ((1000, False), (5000, True)):
            async with broker(engines.broker_settings(), vector=[1.0] * DIMENSIONS) as search:
                ends = Counter(await asyncio.gather(*(search(f"query {n}") for n in range(size))))
            label = f"{size:,} at once:"
            result.add(f"{label} whole", ends["whole"])
            result.add(f"{label} refused", ends["refused"], at_most=None if may_refuse else 0)
            result.add(f"{label} degraded or failed", ends["degraded"] + ends["failed"], at_most=0)
    return result
