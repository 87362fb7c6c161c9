"""The manual's function backends, run as they are printed."""

import sys
from contextlib import ExitStack
from unittest.mock import AsyncMock, MagicMock

import pytest

from tests.docs.pages import blocks
from tests.fakes import ids
from tests.support.conda import Unavailable, skip_outside_ci
from tests.support.postgres import private_postgres

TABLE = """
    CREATE EXTENSION vector;
    CREATE TABLE docs (
        id int PRIMARY KEY, title text, text text, embedding vector(384),
        words tsvector GENERATED ALWAYS AS (to_tsvector('english', title || ' ' || text)) STORED);
    CREATE INDEX ON docs USING gin (words);
    CREATE INDEX ON docs USING hnsw (embedding vector_cosine_ops);
    INSERT INTO docs SELECT n, 'Note', CASE n WHEN 7 THEN 'noisy fans' ELSE 'pump' END,
        (n::real || array_fill(1::real, ARRAY[383]))::vector FROM generate_series(1, 200) AS n;
    ALTER DATABASE postgres SET enable_seqscan = off;"""


async def run_block(mark):
    (block,) = (block for block in blocks("python") if mark in block.text)
    await block.run(names := {})
    return names


@pytest.fixture
def postgres_url():
    with ExitStack() as stack:
        try:
            url = stack.enter_context(private_postgres())
        except Unavailable as reason:
            skip_outside_ci(reason)
        yield url


async def test_postgres(postgres_url, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", postgres_url)
    names = await run_block("import asyncpg")
    async with names["pool"] as pool, names["broker"] as broker:
        await pool.execute(TABLE)
        await pool.expire_connections()  # so that they take up the new setting

        response = await broker.search("my fan rattles", limit=60, timeout=30)
        assert {name: report.count for name, report in response.backends.items()} == {
            "keyword": 1,
            "semantic": 60,  # more than an HNSW index gives by default
        }
        assert {"title": "Note", "text": "noisy fans"} in [hit.fields for hit in response.hits]

        texts = {"!fan & (": ["7"], "fan'; --\0\\": ["7"], "-fan:*": ["7"], "the": [], "*": []}
        for text, found in texts.items():
            assert ids(await broker.search(text, backends=["keyword"], timeout=30)) == found


async def test_mongodb_atlas_on_a_stand_in(monkeypatch):
    pymongo = MagicMock()
    aggregate = pymongo.AsyncMongoClient()["app"]["docs"].aggregate = AsyncMock()
    aggregate.return_value.to_list.return_value = [{"id": "7", "score": 2.0, "title": "T"}]
    monkeypatch.setitem(sys.modules, "pymongo", pymongo)
    monkeypatch.setenv("MONGODB_URL", "unused")
    async with (await run_block("from pymongo"))["broker"] as broker:
        (hit,) = (await broker.search("$title -fan", timeout=30)).hits

    assert (hit.id, hit.fields, list(hit.sources)) == ("7", {"title": "T"}, ["keyword", "semantic"])
    first = {k: v for call in aggregate.call_args_list for k, v in call.args[0][0].items()}
    assert first["$search"]["text"]["query"] == "$title -fan"
    nearest = first["$vectorSearch"]
    assert (len(nearest["queryVector"]), nearest["limit"]) == (384, 50)
