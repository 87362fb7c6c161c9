"""What a search costs over HTTP: the sidecar, FastAPI around the plain clients, and the library.

Needs wrk. The sidecar has its default settings, so it logs and counts every search.
"""

import gc
import json
import re
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from itertools import cycle, islice
from statistics import median

import anyio
import httpx
import psutil
import uvloop

from benchmarks import arguments, contenders, timing
from benchmarks.engines import loaded_engines
from benchmarks.report import print_heading, print_table
from benchmarks.sidecar_fastapi import DEPTH
from tests.support.process import CHECKOUT, ServerProcess, free_ports, scratch_folder
from tests.support.sidecar import sidecar

HEADER = ("Contender", "CPU ms", "Searches per CPU-second", "Against FastAPI", "CPU over library")
STARTS = 5

WRK_SCRIPT = """
local requests, sent = {}, 0

function init()
  for body in io.lines("bodies.jsonl") do
    table.insert(requests, wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body))
  end
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
"""


def main():
    options = arguments.parser(__doc__, at_once=16, rounds=6, seconds=5).parse_args()
    with loaded_engines(options.collection) as engines, scratch_folder("benchmark") as folder:
        uvloop.run(compare(engines, folder, options))


async def compare(engines, folder, options):
    queries = options.collection.judged_queries()
    bodies = [{"query": query.text, "vector": query.vector} for query in queries]
    (folder / "bodies.jsonl").write_text("\n".join(map(json.dumps, bodies)))
    (folder / "search.lua").write_text(WRK_SCRIPT)
    print_heading(
        f"Top {contenders.TOP} of {DEPTH} candidates from each engine, {options.at_once} at once, "
        f"all on uvloop; medians of {options.rounds} rounds, with ratios taken within each round"
    )
    ready = median([await seconds_to_ready(engines, folder) for _ in range(STARTS)])
    async with AsyncExitStack() as stack:
        ours = await stack.enter_async_context(sidecar(folder, engines.broker_settings()))
        theirs = await stack.enter_async_context(fastapi(engines, folder))
        library = await stack.enter_async_context(contenders.broker(engines, DEPTH))
        await check_agreement((ours.url, theirs.url), bodies[:50])
        gc.freeze()  # as the sidecar does, so that the library is not charged for our heap
        turns = {
            "FastAPI": partial(served_cpu_ms, theirs.url, theirs.pid, folder, options),
            "sidecar": partial(served_cpu_ms, ours.url, ours.process.pid, folder, options),
            "library": partial(library_cpu_ms, library, queries, options),
        }
        rounds = [await one_round(turns, number) for number in range(1 + options.rounds)]
        if any(event["outcome"] != "ok" for event in ours.events("search")):
            raise RuntimeError("Some of the sidecar's answers were not whole")
        megabytes = psutil.Process(ours.process.pid).memory_info().rss / 1e6
    print_table(HEADER, [row(name, rounds[1:]) for name in turns])  # the first only warms up
    print(f"\nThe sidecar is ready in {ready:.2f} s, and holds {megabytes:.0f} MB after the load.")


async def one_round(turns, number):
    order = islice(cycle(turns), number, number + len(turns))  # nobody always goes first
    return {name: await turns[name]() for name in order}


def row(name, rounds):
    cpu_ms = median(each[name] for each in rounds)
    against_fastapi = median(each["FastAPI"] / each[name] for each in rounds)
    over_library = median(each[name] / each["library"] - 1 for each in rounds)
    ratios = f"{against_fastapi:.2f}x", f"{over_library:+.0%}"
    return name, f"{cpu_ms:.2f}", f"{1000 / cpu_ms:.0f}", *ratios


async def seconds_to_ready(engines, folder):
    started = time.perf_counter()
    async with sidecar(folder, engines.broker_settings()):
        return time.perf_counter() - started


@asynccontextmanager
async def fastapi(engines, folder):
    [port] = free_ports(1)
    urls = engines.opensearch.url, engines.qdrant.url
    command = [sys.executable, "-m", "benchmarks.sidecar_fastapi", port, *urls, engines.name]
    with ServerProcess(
        command, port=port, folder=folder, ready_path="/readyz", cwd=CHECKOUT
    ) as app:
        yield app


async def check_agreement(urls, bodies):
    async with httpx.AsyncClient(trust_env=False, timeout=30) as http:
        for body in bodies:
            answers = [(await http.post(f"{url}/v1/search", json=body)).json() for url in urls]
            if len({tuple(hit["id"] for hit in answer["hits"]) for answer in answers}) > 1:
                raise RuntimeError(f"The servers disagree on {body['query']!r}")


async def served_cpu_ms(url, pid, folder, options):
    process = psutil.Process(pid)
    load = ["-t1", f"-c{options.at_once}", f"-d{options.seconds}s", "--timeout=30s"]
    before = sum(process.cpu_times()[:2])
    wrk = await anyio.run_process(["wrk", *load, "-ssearch.lua", f"{url}/v1/search"], cwd=folder)
    spent, report = sum(process.cpu_times()[:2]) - before, wrk.stdout.decode()
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"Some requests failed:\n{report}")
    return 1000 * spent / int(re.search(r"(\d+) requests in", report)[1])


async def library_cpu_ms(search, queries, options):
    end, searched = time.monotonic() + options.seconds, 0

    def supply():
        nonlocal searched
        for query in cycle(queries):
            if time.monotonic() > end:
                return
            searched += 1
            yield query

    before = time.process_time()
    await timing.latencies_ms(search, supply(), options.at_once)
    return 1000 * (time.process_time() - before) / searched
