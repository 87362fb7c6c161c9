"""How long after a deadline of 100 ms an answer comes, when one of two backends hangs."""

from unittest.mock import patch

import numpy as np

from benchmarks.faults.load import closed_loop
from benchmarks.faults.result import Result
from search_broker import Broker
from search_broker.resilience.breaker import Breaker

DEADLINE_MS = 100
SEARCHES = {1: 200, 16: 800}  # by the number at once


async def run(stubs, options):
    result = Result()
    backends = {"well": stubs.script("well"), "hung": stubs.script("hung", faults={"hang": 1})}

    async def search(text):
        response = await broker.search(text, timeout=DEADLINE_MS / 1000)
        # A search that skipped the hung backend was early, and would flatter the figures.
        if [report.status for report in response.backends.values()] != ["ok", "timeout"]:
            raise RuntimeError(f"Expected hits and one timeout, but got {response.backends}")

    # Otherwise the hung backend's circuit would open, and no search would wait.
    with patch.object(Breaker, "failed", lambda *_: None):
        for at_once, searches in SEARCHES.items():
            async with Broker.from_dict({"timeout": "10s", "backends": backends}) as broker:
                await broker.search("imports are not charged to a deadline", timeout=0.5)
                late = np.percentile(await closed_loop(search, searches, at_once), 99) - DEADLINE_MS
            result.add(f"{at_once} at once: ms late at p99", late, at_most=10)
    return result
