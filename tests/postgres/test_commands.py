"""`index`, `sync` and `check`, with an embedder."""

import pytest

from search_broker import Broker
from search_broker.diagnosis.run import check
from search_broker.indexing.run import index_files
from search_broker.settings.load import load_dict
from tests.support.embedding_service import EmbeddingService
from tests.support.patience import long_deadline  # noqa: F401


@pytest.fixture
async def settings(sql):
    async with EmbeddingService() as service:
        yield lambda **backends: service.settings() | {"backends": backends}


async def faults(settings):
    findings = await check(load_dict(settings))
    return [f"{each.key}: {each.message}. {each.fix}" for each in findings if each.level != "ok"]


async def test_index_neighbours_and_sync(settings, section, table, tmp_path):
    both = {"text": section(), "vector": section(embedder="e")}
    parts = [f"# {word}\n\nAll about the {word}.\n" for word in ("pump", "fan", "valve")]
    (tmp_path / "guide.md").write_text("\n".join(parts))
    (tmp_path / "old.md").write_text("An old fan.")
    await index_files(load_dict(settings(**both)), [tmp_path])
    (tmp_path / "old.md").unlink()
    await index_files(load_dict(settings(**both)), [tmp_path])
    assert await faults(settings(**both)) == []

    copy = section(table=f"public.{table} Copy", embedder="e")
    async with Broker.from_dict(settings(**both, copy=copy)) as broker:
        [hit] = (await broker.search("fan", backends=["text"], neighbours=1)).hits
        assert [each.offset for each in hit.neighbours] == [-1, 1]
        for copied in (3, 0):
            changes = (await broker.sync("text")).changes
            assert (changes["copy"].copied, changes["vector"].copied) == (copied, 0)
        assert len((await broker.search("fan", backends=["copy"])).hits) == 3


async def test_check_says_what_to_change(settings, section, sql, table):
    await sql.execute(
        f"""CREATE TABLE {table} (id int PRIMARY KEY, text text, a vector, b vector)"""
    )
    assert "is empty" in "\n".join(await faults(settings(pg=section())))
    await sql.execute(f"INSERT INTO {table} VALUES (1, 'noisy pumps', '[1,0]')")
    for more, wanted in (
        ({}, "reads every row"),
        ({"table": table + "s"}, f"Did you mean '{table}'"),
        ({"embedder": "e"}, "one of: a, b"),
        ({"embedder": "e", "vector_field": "a"}, "16"),
        ({"vector_field": "b"}, "vector column of table"),
        ({"json_column": "text"}, "no JSON column 'text'"),
        ({"language": "klingon"}, "klingon"),
    ):
        assert wanted in "\n".join(await faults(settings(pg=section(**more))))
