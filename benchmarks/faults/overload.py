"""Three times the peak rate for 4 s, then half of it; open loop, with a deadline of 500 ms."""

import time

import numpy as np

from benchmarks.faults.load import broker, closed_loop, open_loop, plain
from benchmarks.faults.result import Result

DEADLINE = 0.5
FLOOD_SECONDS, CALM_SECONDS = 4, 3
BOTTLENECKS = {
    "Backend": ({"latency": 0.01, "per_second": 300}, 50),
    # Long lists cost the stub nothing to send, and the caller much to fuse.
    "Own CPU": ({}, 1000),
}


async def run(stubs, options):
    result = Result()
    for bottleneck, (script, depth) in BOTTLENECKS.items():

        def settings(script=script, depth=depth):
            backends = {name: stubs.script(name, **script) for name in "ab"}
            return {"timeout": f"{DEADLINE * 1000:.0f}ms", "depth": depth, "backends": backends}

        plain_peak, plain_good, plain_back, plain_curve = await _flood(plain(settings()))
        for whose, arguments in (("configured", {}), ("caller's", {"timeout": DEADLINE})):
            peak, good, back, curve = await _flood(broker(settings(), **arguments))
            label = f"{bottleneck}, {whose} timeout:"
            result.add(f"{label} peak a second", peak, plain=plain_peak)
            result.add(f"{label} whole in time, % of peak", good, plain=plain_good, at_least=85)
            result.add(f"{label} recovery, s", back, plain=plain_back, at_most=1)
        result.curves = result.curves or {"plain": plain_curve, "broker": curve}
    return result


async def _flood(contender):
    """A recovery of CALM_SECONDS means that none was seen."""
    async with contender as search:
        await closed_loop(search, 32, at_once=16)
        started = time.monotonic()
        peak = len(await closed_loop(search, 600, at_once=16)) / (time.monotonic() - started)
        flood = np.arange(0, FLOOD_SECONDS, 1 / (3 * peak))
        calm = FLOOD_SECONDS + np.arange(0, CALM_SECONDS, 2 / peak)
        samples = await open_loop(search, [*flood.tolist(), *calm.tolist()])
    ends = [s.due + s.took for s in samples if _is_good(s)]
    good = sum(end < FLOOD_SECONDS for end in ends) / FLOOD_SECONDS
    last_bad = max((s.due for s in samples if not _is_good(s)), default=0)
    step = 0.5
    counts, edges = np.histogram(ends, np.arange(0, FLOOD_SECONDS + CALM_SECONDS + step, step))
    curve = edges[:-1] + step / 2, 100 * counts / step / peak
    return peak, 100 * good / peak, max(last_bad - FLOOD_SECONDS, 0), curve


def _is_good(sample):
    return sample.outcome == "whole" and sample.took <= DEADLINE
