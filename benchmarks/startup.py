"""How long a fresh process takes to import the broker, beside LangChain's EnsembleRetriever."""

import statistics
import subprocess
import sys
import time

from benchmarks import arguments
from benchmarks.report import print_heading, print_table

BASELINE = "import EnsembleRetriever"
COMMANDS = {
    "Python alone": ["-c", "pass"],
    "import Broker": ["-c", "from search_broker import Broker"],
    "search-broker --help": ["-m", "search_broker", "--help"],
    BASELINE: ["-c", "from langchain_classic.retrievers import EnsembleRetriever"],
}


def seconds(command):
    start = time.perf_counter()
    subprocess.run([sys.executable, *command], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main():
    rounds = arguments.parser(__doc__, collections=0, rounds=9).parse_args().rounds
    print_heading(f"A new process each time, interleaved, median of {rounds}")
    # The first round writes bytecode and fills the file cache.
    _, *timed = (
        {name: seconds(command) for name, command in COMMANDS.items()} for _ in range(rounds + 1)
    )
    medians = {name: statistics.median(each[name] for each in timed) for name in COMMANDS}
    print_table(
        ["", "ms", "share of LangChain's"],
        [(name, f"{s * 1000:.0f}", f"{s / medians[BASELINE]:.0%}") for name, s in medians.items()],
    )
