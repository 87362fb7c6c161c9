"""What one hybrid search costs the calling process: the broker, the plain clients, the floor."""

import asyncio
from contextlib import AsyncExitStack
from statistics import median

from benchmarks import arguments, contenders, timing
from benchmarks.engines import loaded_engines
from benchmarks.report import print_heading, print_table

HEADER = (
    "At once",
    "Contender",
    "CPU ms",
    "p50 ms",
    "Searches/s",
    "Less CPU",
    "Lower latency",
    "Throughput",
)
# After 1,500 searches by each, the JVM still spends a quarter of a core on compiling.
WARM_UP = 6000


def main():
    parser = arguments.parser(
        __doc__, depth=50, at_once=[1, 16, 64], runs=1, rounds=8, per_round=200, warm_up=WARM_UP
    )
    parser.add_argument("--plot", help="a PNG file to draw; needs 1 and 16 at once")
    options = parser.parse_args()
    print_heading(
        f"Top {contenders.TOP} of {options.depth} candidates from each engine; medians of "
        f"{options.runs} x {options.rounds} rounds of {options.per_round} searches; "
        "ratios are to plain in the same run, with their range"
    )
    runs = []
    for _ in range(options.runs):
        with loaded_engines(options.collection) as engines:
            runs.append(asyncio.run(compare(engines, options)))
    report(runs, options.plot)


async def compare(engines, options):
    """Timings by the number of searches at once, and then by contender."""
    queries = options.collection.judged_queries()
    async with AsyncExitStack() as stack:
        searches = {
            contender.__name__: await stack.enter_async_context(contender(engines, options.depth))
            for contender in (contenders.plain, contenders.floor, contenders.broker)
        }
        for search in searches.values():
            await timing.warm_up(search, queries, options.warm_up)
        await check_agreement(searches, queries)
        turns = {"rounds": options.rounds, "per_round": options.per_round}
        return {
            at_once: await timing.interleaved(searches, queries, at_once=at_once, **turns)
            for at_once in options.at_once
        }


def report(runs, plot):
    rows, medians = [], {}
    for at_once, names in runs[0].items():
        for name in names:
            pairs = [(run[at_once][name], run[at_once]["plain"]) for run in runs]
            medians.setdefault(at_once, {})[name] = timing.median_of([own for own, _ in pairs])
            rows.append((at_once, name, *cells(pairs)))
    print_table(HEADER, rows)
    if plot:
        from benchmarks.cost_plot import draw

        draw(medians, plot)


async def check_agreement(searches, queries):
    """Costs can be compared only if they buy the same hits, in order and with their fields."""
    for query in queries:
        answers = {name: await search(query) for name, search in searches.items()}
        for name, hits in answers.items():
            if content(hits) != content(answers["plain"]):
                raise RuntimeError(f"{name} and plain disagree on query {query.id}")


def content(hits):
    return [(doc_id, fields["title"], fields["text"]) for doc_id, fields in hits]


def cells(pairs):
    """For a contender's timing, beside plain's, in each run."""
    usual = timing.median_of([own for own, _ in pairs])
    ratios = zip(*(gains(*pair) for pair in pairs), strict=True)
    times = f"{usual.cpu_ms:.2f}", f"{usual.p50_ms:.1f}", f"{usual.per_second:.0f}"
    return (*times, *map(spread, ratios))


def gains(own, plain):
    return plain.cpu_ms / own.cpu_ms, plain.p50_ms / own.p50_ms, own.per_second / plain.per_second


def spread(ratios):
    extremes = f" ({min(ratios):.2f} to {max(ratios):.2f})" if len(set(ratios)) > 1 else ""
    return f"{median(ratios):.2f}x{extremes}"
