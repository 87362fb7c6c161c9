"""Two backends take 10 ms, but stall for 300 ms on some calls. The broker hedges."""

import numpy as np

from benchmarks.faults.load import broker, closed_loop, plain
from benchmarks.faults.result import Result

SEARCHES = 3000
AT_ONCE = 8


async def run(stubs, options):
    result = Result()
    for share in (0.01, 0.02):
        p99, extra = {}, {}
        for contender in (plain, broker):
            backends = {
                name: stubs.script(name, latency=0.01, stalls=share) | {"hedge": True}
                for name in "ab"
            }
            async with contender({"timeout": "2000ms", "backends": backends}) as search:
                latencies = await closed_loop(search, SEARCHES, AT_ONCE)
            p99[contender] = np.percentile(latencies, 99)
            extra[contender] = 100 * (max(map(stubs.calls, backends)) / SEARCHES - 1)
            percentiles = np.linspace(90, 99.8, 200)
            result.curves[contender.__name__] = percentiles, np.percentile(latencies, percentiles)
        label = f"{share:.0%} stall:"
        result.add(f"{label} p99, ms", p99[broker], plain=p99[plain])
        result.add(f"{label} times lower", p99[plain] / p99[broker], at_least=5)
        result.add(f"{label} extra calls, %", extra[broker], plain=extra[plain], at_most=5)
    return result
