"""`upsert`, `get` and `delete` on OpenSearch and Qdrant, with ready vectors."""

import json
import uuid
from collections import defaultdict
from functools import partial

import numpy as np

from benchmarks import timing
from benchmarks.engines import remove
from benchmarks.report import print_table
from benchmarks.wide import ways
from benchmarks.wide.sizes import USUAL, Stretched

COUNTS = (10, 100)
HEADER = ("Call", "Library CPU", "Latency", "Sidecar CPU", "Command line")


async def run(bench):
    engines, name = bench.engines(USUAL), f"broker-test-benchmark-{uuid.uuid4().hex}"
    keyword = {"type": "opensearch", "url": engines.opensearch.url, "index": name}
    semantic = {"type": "qdrant", "url": engines.qdrant.url, "collection": name}
    settings = {"timeout": "60s", "backends": {"keyword": keyword, "semantic": semantic}}
    bench.stack.callback(remove, engines, name)
    cells = defaultdict(list)
    async with ways.library(settings) as library, ways.sidecar(bench.folder, settings) as sidecar:
        for count in COUNTS:
            rows = Stretched(bench.collection, USUAL).documents()[:count]
            documents = [{"id": fields.pop("doc_id"), **fields} for fields, _ in rows]
            vectors, ids = [each.tolist() for _, each in rows], [each["id"] for each in documents]
            calls = {
                "upsert": {"documents": documents, "vectors": vectors},
                "get": {"ids": ids},
                "delete": {"ids": ids},
            }
            ours, served = [await _timed(door, calls, bench.rounds) for door in (library, sidecar)]
            lines, matrix = bench.folder / "documents.jsonl", bench.folder / "vectors.npy"
            lines.write_text("\n".join(map(json.dumps, documents)))
            np.save(matrix, np.array(vectors, np.float32))
            commands = ("index", lines, "--vectors", matrix), ("get", *ids), ("delete", *ids)
            for call, line in zip(calls, commands, strict=True):
                _, took = ways.command(bench.folder, settings, *line)
                cells[call].append(
                    (ours[call].cpu_ms, ours[call].p50_ms, served[call].cpu_ms, took)
                )
    print(
        f"\nOne call with {COUNTS[0]} → {COUNTS[1]} documents, in ms; `index` stands for `upsert`\n"
    )
    spelt = "{:,.1f} → {:,.1f}".format
    print_table(HEADER, [(call, *map(spelt, *both)) for call, both in cells.items()])


async def _timed(door, calls, rounds):
    """Each round deletes what it wrote. The first is off the clock."""
    taken = defaultdict(list)
    for _ in range(1 + rounds):
        for call, arguments in calls.items():
            ask = partial(door.ask, **arguments)
            taken[call].append(await timing.measure(ask, [call], 1, door.cpu_clock))
    return {call: timing.median_of(each[1:]) for call, each in taken.items()}
