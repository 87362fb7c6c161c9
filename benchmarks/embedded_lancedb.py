"""LanceDB, with its defaults. As a program, it indexes the files in the working directory."""

import asyncio
from pathlib import Path

import lancedb
import numpy as np
import pyarrow as pa
from lancedb.index import FTS, IvfPq
from pyarrow.json import read_json

SEARCHED = ["title", "text"]


async def build(folder):
    rows, vectors = read_json(folder / "corpus.jsonl"), np.load(folder / "vectors.npy")
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    database = await lancedb.connect_async(folder / "lance")
    table = await database.create_table("documents", rows.append_column("vector", column))
    for field in SEARCHED:
        await table.create_index(field, config=FTS())


class Approximate:
    async def open(self, folder):
        database = await lancedb.connect_async(folder / "lance")
        self._table = await database.open_table("documents")
        await self._table.create_index("vector", config=IvfPq(distance_type="cosine"))
        self._fields = [name for name in (await self._table.schema()).names if name != "vector"]
        return self

    async def nearest(self, query, limit):
        found = await self._by_vector(query, limit).to_arrow()
        return found["id"].to_pylist()

    async def hybrid(self, query, limit):
        """Its limit is also the number of candidates that it takes from each side."""
        search = self._by_vector(query, limit).nearest_to_text(query.text, SEARCHED)
        return (await search.limit(limit).to_arrow()).slice(0, 10).to_pylist()

    def _by_vector(self, query, limit):
        search = self._table.query().select(self._fields).nearest_to(query.vector)
        return search.distance_type("cosine").limit(limit)


if __name__ == "__main__":
    asyncio.run(build(Path()))
