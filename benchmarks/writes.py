"""Writing to both embedded backends with ready vectors, beside LanceDB (the `bench` group)."""

import asyncio
import itertools
import tempfile
import time
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from statistics import mean, median

import numpy as np

from benchmarks import arguments
from benchmarks.report import print_heading, print_table
from benchmarks.timing import latencies_ms
from search_broker import Broker

DIMENSIONS = 384
BATCH = 512
WORDS = np.array([f"w{number}" for number in range(30_000)])
KINDS = ("keyword", "vector")


class Supply:
    """New documents of 100 words, whose frequencies follow Zipf's law, each with a vector."""

    def __init__(self):
        self._rng = np.random.default_rng(0)
        self._numbers = itertools.count()

    def take(self, count):
        texts = WORDS[self._rng.zipf(1.2, (count, 100)) % len(WORDS)].tolist()
        vectors = self._rng.normal(size=(count, DIMENSIONS)).astype(np.float32).tolist()
        return [
            ({"id": f"d{number}", "text": " ".join(text), "year": number % 50}, vector)
            for text, vector, number in zip(texts, vectors, self._numbers, strict=False)
        ]

    def batches(self, size):
        return (self.take(min(BATCH, size - start)) for start in range(0, size, BATCH))


def main():
    parser = arguments.parser(
        __doc__, collections=0, sizes=[1000, 100_000], rounds=3, per_round=200
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(upserts(options, Path(folder)))


def broker_on(folder):
    backends = {kind: {"type": f"local-{kind}", "path": str(folder / kind)} for kind in KINDS}
    return Broker.from_dict({"timeout": "60s", "backends": backends})


async def upsert(broker, rows):
    await broker.upsert([fields for fields, _ in rows], vectors=[vector for _, vector in rows])


class Lance:
    """It gets no full-text index, and keeps every version, which are its defaults."""

    async def open(self, folder, batches):
        import lancedb

        database = await lancedb.connect_async(folder)
        self._table = await database.create_table("documents", self._rows(next(batches)))
        for rows in batches:
            await self._table.add(self._rows(rows))
        await self._table.optimize()
        return self

    async def upsert(self, rows):
        merge = self._table.merge_insert("id").when_matched_update_all()
        await merge.when_not_matched_insert_all().execute(self._rows(rows))

    @staticmethod
    def _rows(rows):
        return [fields | {"vector": vector} for fields, vector in rows]


async def upserts(options, folder):
    """Turns are interleaved. The mean includes the writes that bring tantivy up to date."""
    supply, writers, turns = Supply(), {}, {}
    async with AsyncExitStack() as stack:
        for size in options.sizes:
            broker = await stack.enter_async_context(broker_on(folder / str(size)))
            for rows in supply.batches(size):
                await upsert(broker, rows)
            lance = await Lance().open(folder / f"lance-{size}", supply.batches(size))
            writers["search-broker", size] = partial(upsert, broker)
            writers["LanceDB", size] = lance.upsert
        for write in writers.values():
            await write(supply.take(1))
        for at_once, _, name in itertools.product((1, 32), range(options.rounds), writers):
            rows, started = [[row] for row in supply.take(options.per_round)], time.perf_counter()
            took = await latencies_ms(writers[name], rows, at_once)
            rate = len(rows) / (time.perf_counter() - started)
            turns.setdefault((name, at_once), []).append((took, rate))
    table = []
    for name in writers:
        alone = [each for took, _ in turns[name, 1] for each in took]
        times = (f"{each(alone):.1f}" for each in (median, mean, max))
        rate = median(rate for _, rate in turns[name, 32])
        table.append((name[0], f"{name[1]:,}", *times, f"{rate:.0f}"))
    print_heading("One new document for each call")
    print_table(("", "Documents", "Median ms", "Mean", "Slowest", "A second, 32 writers"), table)
