"""How long a fresh process takes to import the broker, beside LangChain's EnsembleRetriever.

python -m benchmarks.startup [--rounds N]
"""

import argparse
import statistics
import subprocess
import sys
import time

from benchmarks.report import print_heading, print_table

BASELINE = "import EnsembleRetriever"
COMMANDS = {
    "Python alone": ["-c", "pass"],
    "import Broker": ["-c", "from search_broker import Broker"],
    "search-broker --help": ["-m", "search_broker", "--help"],
    BASELINE: ["-c", "from langchain_classic.retrievers import EnsembleRetriever"],
}


def seconds(arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    print_heading(f"A new process each time, interleaved, median of {rounds}")
    # The first round writes bytecode and fills the file cache.
    _, *timed = (
        {name: seconds(arguments) for name, arguments in COMMANDS.items()}
        for _ in range(rounds + 1)
    )
    medians = {name: statistics.median(each[name] for each in timed) for name in COMMANDS}
    print_table(
        ["", "ms", "share of LangChain's"],
        [(name, f"{s * 1000:.0f}", f"{s / medians[BASELINE]:.0%}") for name, s in medians.items()],
    )


if __name__ == "__main__":
    main()
