"""Writes through the broker, and what rests on them."""

import asyncio

import pytest

from search_broker import Broker, WriteFailed
from search_broker.model.keys import owner_of
from search_broker.plugin import parse_filter
from tests.fakes import ids

ACME, GLOBEX = {"tenant": "acme"}, {"tenant": "globex"}


@pytest.fixture
def hybrid(section):
    def make(feedback=False, **more):
        backends = {"text": section(**more), "vector": section(vector_field="embedding", **more)}
        return Broker.from_dict({"backends": backends, "timeout": "30s", "feedback": feedback})

    return make


async def test_first_writes_at_once_create_the_extension_and_one_table(hybrid, sql, url, table):
    await sql.execute(f"CREATE DATABASE {table} TEMPLATE template0")
    url = f"{url.removesuffix('postgres')}{table}"
    async with hybrid(url=url) as one, hybrid(url=url) as two:
        await asyncio.gather(
            one.upsert([{"id": "7", "text": "pump", "n": 1}], scope=ACME, vectors=[[1, 0]]),
            two.upsert([{"id": "7", "text": "pump", "n": 2}], scope=GLOBEX, vectors=[[0, 1]]),
        )
        [hit] = (await one.search("pump", vector=[0, 1], scope=ACME)).hits
        assert (hit.id, hit.fields) == ("7", {"text": "pump", "n": 1, **ACME})
        assert list(hit.sources) == ["text", "vector"]
        await two.delete(["7"], scope=ACME)
        assert [each.fields["n"] for each in await one.get(["7"])] == [2]


async def test_a_text_write_keeps_the_vector(hybrid, sql):
    async with hybrid() as broker:
        await broker.upsert([{"id": "a", "text": "pump"}], vectors=[[1, 0]])
        await broker.upsert([{"id": "a", "text": "fan"}], backends=["text"])
        [hit] = (await broker.search("fan", vector=[1, 0])).hits
        assert list(hit.sources) == ["text", "vector"]
        with pytest.raises(WriteFailed, match="2 dimensions, not 3"):
            await broker.upsert([{"id": "b", "text": "fan"}], vectors=[[1, 0, 0]])
        with pytest.raises(WriteFailed, match="'b' has a NUL"):
            await broker.upsert([{"id": "b", "text": "a\0"}], vectors=[[1, 0]])
        await broker.upsert([{"id": "c", "text": "\\u0000"}], vectors=[[1, 0]])
        assert [each.id for each in await broker.get(["a", "b", "c"])] == ["a", "c"]


async def test_a_users_table_needs_writable_and_keeps_its_rows(hybrid, sql, table):
    await sql.execute(f"""CREATE TABLE {table} (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, text text NOT NULL, tenant text,
            tags text[] DEFAULT '{{new}}', size int GENERATED ALWAYS AS (length(text)) STORED);
        INSERT INTO {table} (text, tenant, tags) VALUES ('pump', 'acme', '{{old}}');
        CREATE TABLE {table}_child (id bigint REFERENCES {table} ON DELETE CASCADE);
        INSERT INTO {table}_child VALUES (1)""")
    fan = [{"id": 1, "text": "fan"}]
    async with hybrid() as broker:
        assert (await broker.get(["1", "x"]))[0].fields["tags"] == ["old"]
        for write in (broker.upsert(fan, vectors=[[1, 0]]), broker.delete(["1"])):
            with pytest.raises(WriteFailed, match="writable: true"):
                await write
    async with hybrid(writable=True) as broker:
        await broker.upsert([*fan, {"id": 9, "text": "x"}], scope=ACME, vectors=[[1, 0], [0, 1]])
        wanted = {"id": 1, "text": "fan", "tenant": "acme", "tags": ["new"], "size": 3}
        assert [each.fields for each in await broker.get(["1"])] == [wanted]
        assert await sql.fetchval(f"SELECT count(*) FROM {table}_child") == 1
        for document, scope, problem in (
            (fan[0], GLOBEX, "taken by another row"),
            ({"id": "x", "text": "fan"}, ACME, "refused a value"),
            ({"id": 2}, ACME, "constraint"),
            ({"id": 2, "text": "fan", "colour": "red"}, ACME, "no column for the field 'colour'"),
        ):
            with pytest.raises(WriteFailed, match=problem):
                await broker.upsert([document], scope=scope, vectors=[[1, 0]])
        await broker.delete(["1"], scope=GLOBEX)
        assert ids(await broker.search("fan", vector=[1, 0], scope=ACME)) == ["1", "9"]
        await broker.delete(filter={"size": 3}, scope=ACME)
        assert await sql.fetchval(f"SELECT array_agg(id) FROM {table}") == [9]


@pytest.mark.parametrize("key", ["tenant, sku", "nr"])
async def test_ids_that_are_not_the_primary_key(hybrid, sql, table, key):
    await sql.execute(f"""CREATE TABLE {table} (
            nr serial, tenant text, sku text, text text, more jsonb, PRIMARY KEY ({key}));
        INSERT INTO {table} (tenant, sku, text)
        VALUES ('acme', 'a', 'old'), ('globex', 'a', 'old')""")
    async with hybrid(writable=True, id_field="sku", json_column="more") as broker:
        for _ in range(2):
            new = [{"id": "a", "text": "new", "colour": "red"}]
            await broker.upsert(new, scope=ACME, vectors=[[1, 0]])
        rows = await sql.fetch(f"SELECT nr, text, more FROM {table} ORDER BY nr")
        assert list(map(tuple, rows)) == [(1, "new", '{"colour": "red"}'), (2, "old", None)]
        response = await broker.search("new", vector=[1, 0], filter={"colour": "red"})
        assert ids(response) == ["a"]
        await broker.delete(["a"], scope=GLOBEX)
        assert await sql.fetchval(f"SELECT array_agg(nr) FROM {table}") == [1]


async def test_feedback_reads_vectors_within_the_filter(hybrid, connect, sql):
    documents = [
        {"id": id, "text": text} for id, text in zip("abc", ("pump", "x", "y"), strict=True)
    ]
    async with hybrid(feedback=True) as broker:
        await broker.upsert(documents, scope=ACME, vectors=[[0, 1], [1, 1], [1, 0]])
        await broker.upsert(documents[:1], scope=GLOBEX, vectors=[[0, -1]])
        response = await broker.search("pump", vector=[1, 0], scope=ACME)
        assert (response.stages["feedback"].status, response.stages["feedback"].count) == ("ok", 3)
    adapter, globex = connect(vector_field="embedding"), parse_filter(GLOBEX)
    assert await adapter.stored_vectors("text", ["pump", "x"], globex) == {"pump": [0, -1]}
    mine, theirs = "pump" + owner_of(ACME), "x" + owner_of(GLOBEX)
    assert await adapter.stored_vectors("text", [mine, theirs], None) == {mine: [0, 1]}
