"""What each feature costs at usual and ten-times sizes: library, sidecar and command line."""

import asyncio
import gc
from contextlib import ExitStack
from importlib import import_module

from benchmarks import arguments, contenders, timing
from benchmarks.report import print_heading
from benchmarks.wide import searching, writing
from benchmarks.wide.bench import Bench
from benchmarks.wide.features import FEATURES
from benchmarks.wide.sizes import USUAL

WAYS = ("library", "sidecar", "command")


def main():
    parser = arguments.parser(__doc__, rounds=5, warm_up=1500)
    parser.add_argument(
        "--only", nargs="+", default=[""], help="starts of features' names, writes or retrievers"
    )
    parser.add_argument("--through", nargs="+", choices=WAYS, default=WAYS, help="for searches")
    options = parser.parse_args()
    names = ["writes", "retrievers", *(feature.name for feature in FEATURES)]
    if unknown := [each for each in options.only if not any(n.startswith(each) for n in names)]:
        parser.error(f"nothing starts with {unknown[0]!r}; there are {'; '.join(names)}")
    chosen = {name for name in names if name.startswith(tuple(options.only))}
    with ExitStack() as stack:
        asyncio.run(run(Bench(options.collection, options.rounds, stack), chosen, options))


async def run(bench, chosen, options):
    print_heading(f"Vector given, five candidates for each hit; medians of {bench.rounds} rounds")
    async with contenders.floor(bench.engines(USUAL), 50) as search:
        await timing.warm_up(search, bench.queries(USUAL), options.warm_up)
    gc.freeze()  # as the sidecar does, so that the library is not charged for our heap
    if features := [feature for feature in FEATURES if feature.name in chosen]:
        await searching.run(bench, features, options.through)
    if "writes" in chosen:
        await writing.run(bench)
    if "retrievers" in chosen:  # Their frameworks take seconds to import.
        await import_module("benchmarks.wide.retrievers").run(bench)
