"""Searches, with each feature and at each size."""

from contextlib import AsyncExitStack
from dataclasses import replace

from benchmarks import contenders, timing
from benchmarks.wide import ways
from benchmarks.wide.features import PLAIN, all_features
from benchmarks.wide.growth import WAYS, Row
from benchmarks.wide.services import reranker
from benchmarks.wide.sizes import AXES, USUAL, grown

QUERIES = 10  # few, so that even the slowest turn goes through them all
TURN_SECONDS = 0.25


async def sizes(bench):
    return await _rows(bench, PLAIN, AXES, (*WAYS, "plain"))


async def features(bench):
    with reranker() as url:
        return [
            row for each in all_features(url) for row in await _rows(bench, each, [each.axis], WAYS)
        ]


async def crossed(bench):
    with reranker() as url:
        return [
            row for each in all_features(url) for row in await _rows(bench, each, AXES, ["library"])
        ]


async def _rows(bench, feature, axes, through):
    usual = await _measure(bench, feature, USUAL, through)
    return [
        Row(feature.name, axis, usual, await _measure(bench, feature, grown(axis), through))
        for axis in axes
    ]


async def _measure(bench, feature, size, through):
    settings = bench.settings(size, **feature.each_backend) | feature.settings
    queries = bench.queries(size, QUERIES)
    async with AsyncExitStack() as stack:
        library = await stack.enter_async_context(ways.library(settings))
        arguments = {query.id: await _rehearsed(feature, query, library) for query in queries}
        searches = {"library": lambda query: library(**arguments[query.id])}
        if "sidecar" in through:
            serving = ways.sidecar(bench.folder, settings, feature.arguments.get("scope", ()))
            sidecar = await stack.enter_async_context(serving)
            searches["sidecar"] = lambda query: sidecar(**arguments[query.id])
        if "plain" in through:
            searches["plain"] = await stack.enter_async_context(
                ways.plain(bench.engines(size), size)
            )
        warm_ups = [await timing.measure(search, queries, 1) for search in searches.values()]
        passes = max(1, int(TURN_SECONDS * warm_ups[0].per_second / len(queries)))
        if "sidecar" in through:
            sidecar.start_counting()
        timings = await timing.interleaved(
            searches, queries, at_once=1, rounds=bench.rounds, per_round=passes * len(queries)
        )
        if "sidecar" in through:
            timings["sidecar"] = replace(timings["sidecar"], cpu_ms=sidecar.cpu_ms())
    if "CLI" in through and not feature.needs_history:
        timings["CLI"] = ways.search_command(bench.folder, settings, **arguments[queries[0].id])
    return timings


async def _rehearsed(feature, query, ask):
    """The arguments to time, once an answer has shown that the feature is at work."""
    arguments = feature.arguments_for(query)
    response = await ask(**arguments)
    if (
        len(response.hits) < contenders.TOP
        or (feature.stage and feature.stage not in response.stages)
        or ("highlight" in arguments and not any(hit.highlights for hit in response.hits))
    ):
        raise RuntimeError(f"{feature.name} did not do its work for query {query.id}")
    return arguments | ({"cursor": response.next_cursor} if feature.is_second_page else {})
