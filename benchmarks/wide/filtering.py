"""What a filter and a scope cost the broker, when they leave it just as many candidates.

A filter slows the engines, and a process that waits longer spends more CPU on the same work.
So it is measured twice: on the engines, and on replays of their replies, which take equally long.
"""

from contextlib import ExitStack
from functools import partial

from benchmarks import timing
from benchmarks.report import print_table
from benchmarks.wide import ways
from benchmarks.wide.features import RESTRICTION
from benchmarks.wide.services import replayer
from benchmarks.wide.sizes import USUAL

# A difference of a few percent takes many short turns to show.
MORE_ROUNDS = 6
QUERIES = 48


async def run(bench):
    settings = bench.settings(USUAL)
    rows = [("engines", *row) async for row in _compare(bench, settings)]
    with ExitStack() as stack:
        for backend in settings["backends"].values():
            backend["url"] = stack.enter_context(replayer(backend["url"]))
        rows += [("replays", *row) async for row in _compare(bench, settings)]
    print("\nA filter and a scope, on queries whose lists stay full: CPU (p50) in ms\n")
    print_table(("Replies from", "At once", "Without", "With", "More CPU"), rows)


async def _compare(bench, settings):
    async with ways.library(settings) as ask:
        searches = {
            "without": partial(ways.search, ask),
            "with": partial(ways.search, ask, **RESTRICTION),
        }
        queries = [
            query
            for query in bench.queries(USUAL, QUERIES)
            if all([_is_full(await search(query)) for search in searches.values()])
        ]
        for at_once in (1, 16):
            timings = await timing.interleaved(
                searches,
                queries,
                at_once=at_once,
                rounds=MORE_ROUNDS * bench.rounds,
                per_round=len(queries),
            )
            cells = [f"{took.cpu_ms:.3f} ({took.p50_ms:.1f})" for took in timings.values()]
            yield at_once, *cells, f"{timings['with'].cpu_ms / timings['without'].cpu_ms - 1:+.1%}"


def _is_full(response):
    return all(report.count == USUAL.depth for report in response.backends.values())
