"""Where ranking on ids and fetching late pays: over a slow link, and on the embedded backends."""

import time
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from unittest.mock import patch

from benchmarks import contenders, timing
from benchmarks.embedded_index import build_index
from benchmarks.report import print_table
from benchmarks.wide import ways
from benchmarks.wide.services import ROUND_TRIP, slow_link
from benchmarks.wide.sizes import USUAL, Stretched, grown

CHOICES = {"on": True, "off": False, "auto": "auto"}
QUERIES = 12  # more than `auto` needs to judge the link
EMBEDDED_DOCUMENTS = 1000


async def link(bench):
    rows = []
    # At the usual size there is too little to save for `auto` to consider it.
    for size in (replace(USUAL, depth=200), grown("kilobytes")):
        async with AsyncExitStack() as stack:
            urls = {
                name: stack.enter_context(slow_link(backend["url"]))
                for name, backend in bench.settings(size)["backends"].items()
            }
            searches, queries = {}, bench.queries(size, QUERIES)
            for label, choice in CHOICES.items():
                settings = bench.settings(size, late_fetch=choice)
                for name, url in urls.items():
                    settings["backends"][name]["url"] = url
                ask = await stack.enter_async_context(ways.library(settings))
                searches[label] = partial(ways.search, ask)
                await timing.measure(searches[label], queries, 1)
            timings = await timing.interleaved(
                searches, queries, at_once=1, rounds=bench.rounds, per_round=QUERIES
            )
            chose = "on" if "fetch" in (await searches["auto"](queries[0])).stages else "off"
        cells = [f"{timings[by].p50_ms:.1f} ({timings[by].cpu_ms:.1f})" for by in CHOICES]
        rows.append((_label(size), *cells, chose))
    print(f"\nLate fetch with {1000 * ROUND_TRIP:.0f} ms more a round trip: p50 (CPU) in ms\n")
    print_table(("Size", *CHOICES, "auto chose"), rows)


async def embedded(bench):
    rows, indexes = [], {}
    for size in (USUAL, grown("depth"), grown("kilobytes")):
        if size.kilobytes not in indexes:
            documents = Stretched(bench.collection, size).documents()[:EMBEDDED_DOCUMENTS]
            records = (({"id": fields["doc_id"], **fields}, vector) for fields, vector in documents)
            folder = bench.folder / f"embedded-{size.kilobytes}"
            indexes[size.kilobytes] = build_index(folder, records).settings
        settings, queries = indexes[size.kilobytes] | {"depth": size.depth}, bench.queries(size, 50)
        async with ways.library(settings) as ask:
            for name in settings["backends"]:
                search = partial(ways.search, ask, backends=[name])
                await timing.measure(search, queries, 1)
                cpu_ms, share = await _loading_share(search, queries)
                spared = share * (1 - contenders.TOP / size.depth)
                rows.append((_label(size), name, f"{cpu_ms:.2f}", f"{share:.0%}", f"{spared:.0%}"))
    print(f"\nThe embedded backends, each alone, on {EMBEDDED_DOCUMENTS:,} documents\n")
    print_table(("Size", "Backend", "CPU ms", "Loading documents", "Most to be saved"), rows)


async def _loading_share(search, queries):
    """The CPU of a search, and the share of it that goes to reading stored documents."""
    from search_broker_adapters.local.documents import Snapshot  # needs the `local` extra

    load, seconds = Snapshot.entry, []

    def timed(snapshot, address):
        started = time.thread_time()
        entry = load(snapshot, address)
        seconds.append(time.thread_time() - started)
        return entry

    with patch.object(Snapshot, "entry", timed):
        took = await timing.measure(search, queries, 1)
    return took.cpu_ms, 1000 * sum(seconds) / len(queries) / took.cpu_ms


def _label(size):
    return f"{size.depth:,} deep, {size.kilobytes} KB"
