"""A backend answers 503 to everything. The figure is its calls for each search."""

from itertools import product

from benchmarks.faults.load import broker, closed_loop, plain
from benchmarks.faults.result import Result

SEARCHES = 500


async def run(stubs, options):
    result = Result()
    for is_alone, at_once in product((True, False), (1, 50)):
        calls = {}
        for contender in (plain, broker):
            backends = {"sick": stubs.script("sick", faults={"503": 1})}
            if not is_alone:
                backends["healthy"] = stubs.script("healthy", latency=0.002)
            async with contender({"timeout": "2000ms", "backends": backends}) as search:
                await closed_loop(search, SEARCHES, at_once)
            calls[contender] = stubs.calls("sick") / SEARCHES
        label = f"{'Alone' if is_alone else 'Beside a healthy one'}, {at_once} at once"
        result.add(label, calls[broker], plain=calls[plain], at_most=1.2)
    return result
