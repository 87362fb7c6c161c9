"""Each feature in turns with a plain search of the same size."""

import json
import sys
import time
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial

from benchmarks import timing
from benchmarks.report import print_table
from benchmarks.wide import ways
from benchmarks.wide.features import Feature

HEADER = ("Feature", "Grows", "Library CPU", "Latency", "Sidecar CPU", "Command line")
TURN_SECONDS = 0.05


async def run(bench, features, through):
    async with AsyncExitStack() as stack:
        doors, rows, started = _Doors(bench, stack), [], time.monotonic()
        for feature in features:
            label, *sizes = feature.growth
            usual, large = [await _cells(bench, doors, feature, size, through) for size in sizes]
            rows.append(
                (
                    feature.name,
                    label,
                    *(f"{a} → {b}" if a else "" for a, b in zip(usual, large, strict=True)),
                )
            )
            print(f"{time.monotonic() - started:3.0f} s", *rows[-1], sep="  ", file=sys.stderr)
    print("\nSearches, in ms. In brackets is the ratio to a plain search of the same size.\n")
    print_table(HEADER, rows)


class _Doors:
    """Those that plain searches use stay open, since a sidecar takes a second to start."""

    def __init__(self, bench, stack):
        self._bench, self._stack, self._kept = bench, stack, {}

    async def open(self, way, settings, scope_fields, until=None):
        if (key := json.dumps([way, settings, scope_fields])) in self._kept:
            return self._kept[key]
        serve = partial(ways.sidecar, self._bench.folder, scope_fields=scope_fields)
        opening = ways.library(settings) if way == "library" else serve(settings)
        door = await (until or self._stack).enter_async_context(opening)
        return door if until else self._kept.setdefault(key, door)


async def _cells(bench, doors, feature, size, through):
    settings, queries = bench.settings(size), bench.queries(size)
    plain_settings = bench.settings(replace(size, parts=1) if feature.asks_one_part else size)
    if feature.configure:
        feature.configure(settings, bench)
    plain = {q.id: {"query": q.text, "vector": q.vector, "limit": size.limit} for q in queries}
    plain_library, own = await doors.open("library", plain_settings, []), {}
    for query in queries:
        first_page = await plain_library.ask("search", **plain[query.id])
        own[query.id] = (
            plain[query.id] | feature.arguments | feature.per_query(query, size, first_page)
        )
    sample, cells = own[queries[0].id], dict.fromkeys(HEADER[2:], "")
    for way in (each for each in ("library", "sidecar") if each in through):
        async with AsyncExitStack() as stack:
            scope_fields = list(sample.get("scope", ())) if way == "sidecar" else []
            baseline = await doors.open(way, plain_settings, [])
            door = await doors.open(way, settings, scope_fields, until=stack)
            if not feature.shows(await door.ask(feature.call, **sample)):
                raise RuntimeError(f"{feature.name} did not do its work in the {way}")
            searches = {
                "own": partial(_ask, door, feature.call, own),
                "plain": partial(_ask, baseline, "search", plain),
            }
            clocks = {"own": door.cpu_clock, "plain": baseline.cpu_clock}
            ours, theirs = await _timed(
                searches, clocks, queries, feature, bench.rounds * feature.more_rounds
            )
        ratio = (
            ""
            if feature == Feature("search", feature.growth)
            else f" ({ours.cpu_ms / theirs.cpu_ms:.2f})"
        )
        cells[f"{way.title()} CPU"] = f"{ours.cpu_ms:.1f}{ratio}"
        cells["Latency"] = cells["Latency"] or f"{ours.p50_ms:.1f}"
    if "command" in through and feature.has_command:
        took = ways.search_command_ms(bench.folder, settings, feature.call, **sample)
        cells["Command line"] = f"{took:.0f}"
    return cells.values()


def _ask(door, call, arguments, query):
    return door.ask(call, **arguments[query.id])


async def _timed(searches, clocks, queries, feature, rounds):
    """Slow searches get short turns, of the same queries in every round."""
    rates = [(await timing.measure(each, queries, 1)).per_second for each in searches.values()]
    count = max(2, int(TURN_SECONDS * min(rates)))
    timings = await timing.interleaved(
        searches,
        queries[:count],
        at_once=feature.at_once,
        rounds=rounds,
        per_round=max(count, 2 * feature.at_once),
        clocks=clocks,
    )
    return timings.values()
