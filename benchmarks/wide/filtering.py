"""What a filter and a scope cost the broker, when they leave it just as many candidates."""

from functools import partial

from benchmarks import timing
from benchmarks.report import print_table
from benchmarks.wide import ways
from benchmarks.wide.features import RESTRICTION
from benchmarks.wide.sizes import USUAL

# A difference of a few percent takes many short turns to show.
MORE_ROUNDS = 6
PER_ROUND = 48


async def run(bench):
    rows = []
    async with ways.library(bench.settings(USUAL)) as ask:

        async def search(query, **restriction):
            return await ask(query=query.text, vector=query.vector, **restriction)

        searches = {"without": search, "with": partial(search, **RESTRICTION)}
        queries = [each for each in bench.queries(USUAL) if _is_full(await searches["with"](each))]
        for at_once in (1, 16):
            timings = await timing.interleaved(
                searches,
                queries,
                at_once=at_once,
                rounds=MORE_ROUNDS * bench.rounds,
                per_round=PER_ROUND,
            )
            without, restricted = timings["without"].cpu_ms, timings["with"].cpu_ms
            more = f"{restricted / without - 1:+.1%}"
            rows.append((at_once, f"{without:.3f}", f"{restricted:.3f}", more))
    print(f"\nA filter and a scope, on the {len(queries)} queries whose lists stay full\n")
    print_table(("At once", "CPU ms without", "With", "More CPU"), rows)


def _is_full(response):
    return all(report.count == USUAL.depth for report in response.backends.values())
