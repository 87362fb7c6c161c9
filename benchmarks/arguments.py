"""The arguments that scenarios share."""

import argparse

from benchmarks.collection import LAYOUT, Collection

_MEANINGS = {
    "at_once": "searches in flight",
    "depth": "candidates from each engine",
    "per_round": "calls in each turn",
    "queries": "how many to use",
    "rounds": "turns for each contender",
    "runs": "each starts the engines afresh",
    "searches": "the length of the soak",
    "seconds": "of load in each turn",
    "sizes": "numbers of documents",
    "warm_up": "searches to warm the JVM",
}


def parser(description, *, collections=1, **defaults):
    """Takes 0, 1 or "+" collections, and an option for each default: a number or a list of them."""
    made = argparse.ArgumentParser(description=description)
    if collections == "+":
        made.add_argument("collections", type=Collection, nargs="+", help=f"each is {LAYOUT}")
    elif collections:
        made.add_argument("collection", type=Collection, help=LAYOUT)
    for name, default in defaults.items():
        made.add_argument(
            f"--{name.replace('_', '-')}",
            type=int,
            nargs="+" if isinstance(default, list) else None,
            default=default,
            metavar="N",
            help=f"{_MEANINGS[name]} (default: {'all' if default is None else default})",
        )
    return made
