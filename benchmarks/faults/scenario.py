"""The broker beside a plain `gather` when backends stall, hang or are overloaded."""

import asyncio
import gc
from pathlib import Path

from benchmarks import arguments
from benchmarks.faults import connections, deadline, hung, neighbours, overload, soak, stalls
from benchmarks.report import print_heading, print_table
from benchmarks.stub_backend import stub_backends

FAULTS = {
    module.__name__.rpartition(".")[2]: module
    for module in (deadline, stalls, hung, overload, neighbours, soak, connections)
}


def main():
    parser = arguments.parser(__doc__, collections=0, searches=200_000)
    parser.add_argument("faults", nargs="*", metavar="FAULT", help=f"of {', '.join(FAULTS)}")
    parser.add_argument("--plot", type=Path, help="draw stalls, hung and overload into this file")
    options = parser.parse_args()
    names = options.faults or list(FAULTS)
    if unknown := set(names) - set(FAULTS):
        parser.error(f"no fault is called {', '.join(unknown)}")
    if options.plot:
        from benchmarks.faults import plot  # Only it needs matplotlib.

        if not set(plot.PANELS) <= set(names):
            parser.error(f"--plot needs {', '.join(plot.PANELS)}")

    gc.freeze()  # Walking qdrant-client's and matplotlib's modules takes longer than a deadline.
    results = {}
    for name in names:
        print_heading(f"{name}: {FAULTS[name].__doc__}")
        with stub_backends() as stubs:
            result = results[name] = asyncio.run(FAULTS[name].run(stubs, options))
        print_table(("Measure", "Plain", "Broker", "Target", ""), result.rows)
        print(flush=True)
    if options.plot:
        plot.draw(results, options.plot)
    raise SystemExit(any(result.has_missed for result in results.values()))
