"""One of two 10 ms backends hangs, and later recovers. One caller; a deadline of 250 ms."""

import time
from statistics import median

from benchmarks.faults.load import Sample, broker, closed_loop, plain
from benchmarks.faults.result import Result

HANGS_AT, RECOVERS_AT, ENDS_AT = 1, 6, 12
# By then the breaker has paused for 1 s and 2 s, and is in its third pause.
OPEN_PERIOD = 4


async def run(stubs, options):
    result, healthy, hung, back = Result(), {}, {}, {}
    for contender in (plain, broker):
        samples = await _outage(contender, stubs)
        healthy[contender] = median(1000 * s.took for s in samples if s.due < HANGS_AT)
        during = [1000 * s.took for s in samples if HANGS_AT <= s.due < RECOVERS_AT]
        hung[contender] = median(during[10:])
        back[contender] = max(s.due + s.took for s in samples if s.outcome != "whole") - RECOVERS_AT
        result.curves[contender.__name__] = (
            [s.due for s in samples],
            [1000 * s.took for s in samples],
        )
    slow = next(n for n, ms in enumerate(during) if ms < 2 * healthy[broker])
    result.add("Median while healthy, ms", healthy[broker], plain=healthy[plain])
    result.add("Searches before the first quick one", slow, at_most=10)
    result.add(
        "Median from the 11th search on, ms",
        hung[broker],
        plain=hung[plain],
        at_most=1.2 * healthy[broker],
    )
    result.add("Recovery to whole answers, s", back[broker], plain=back[plain], at_most=OPEN_PERIOD)
    return result


async def _outage(contender, stubs):
    backends = {name: stubs.script(name, latency=0.01) for name in "ab"}
    samples = []
    async with contender({"timeout": "250ms", "backends": backends}) as search:
        await closed_loop(search, 5)
        started = time.monotonic()
        for until, faults in ((HANGS_AT, {}), (RECOVERS_AT, {"hang": 1}), (ENDS_AT, {})):
            stubs.script("b", latency=0.01, faults=faults)
            while (due := time.monotonic() - started) < until:
                outcome = await search("query")
                samples.append(Sample(due, time.monotonic() - started - due, outcome))
    return samples
