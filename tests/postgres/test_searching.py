"""Searching tables that a user already has."""

import math
from random import Random

import msgspec
import pytest

from search_broker.plugin import BackendError, BackendQuery, Fault, parse_filter
from tests.support.postgres import until


async def hits(adapter, text="", limit=10, **more):
    return (await adapter.search(BackendQuery(text=text, limit=limit, **more))).candidates


async def ids(adapter, text="", **more):
    return [hit.id for hit in await hits(adapter, text, **more)]


async def test_odd_names_and_a_key_that_is_not_called_id(connect, sql):
    await sql.execute("""CREATE SCHEMA "My App";
        CREATE TABLE "My App"."a.""b"" $1" (r int, t text, "Body; --" text, "Nr." int PRIMARY KEY);
        INSERT INTO "My App"."a.""b"" $1" VALUES (1, 'x', 'noisy fans', 7), (2, 'y', NULL, 8)""")
    adapter = connect(table='My App."a.""b"" $1"')
    [hit] = await hits(adapter, "my fan rattles", filter=parse_filter({"r": 1}))
    fields = {"r": 1, "t": "x", "Body; --": "noisy fans", "Nr.": 7}
    assert (hit.id, msgspec.json.decode(hit.fields)) == ("7", fields)
    [hit] = await hits(adapter, "fan", fields=("t",))
    assert msgspec.json.decode(hit.fields) == {"t": "x"}


async def test_a_rare_word_and_a_title_count_for_more(connect, sql, table):
    await sql.execute(f"""CREATE TABLE {table} (id int PRIMARY KEY, title text, text text);
        INSERT INTO {table} SELECT n, 'note', 'pump pump pump' FROM generate_series(1, 9) n;
        INSERT INTO {table} VALUES (10, 'note', 'gasket'), (11, 'gasket', 'note')""")
    assert await ids(connect(), "pump gasket", limit=3) == ["11", "10", "1"]
    assert await ids(connect(search_fields=["title", "text^3"]), "gasket") == ["10", "11"]
    assert await ids(connect(search_fields=["text"]), "gasket") == ["10"]
    with pytest.raises(BackendError, match=r"no column 'txet'.*'text'"):
        await hits(connect(search_fields=["txet"]), "gasket")


@pytest.mark.parametrize(
    "text",
    ["<fan>", "pump/fan", "!fan & (", "-fan:*", "fan\0\ud800", "x" * 3000 + " fan"],
    ids=range(6),
)
async def test_text_is_only_words(connect, sql, table, text):
    await sql.execute(f"""CREATE TABLE {table} (id int PRIMARY KEY, doc jsonb);
        INSERT INTO {table} VALUES (1, '{{"a": ["cooler/fans"]}}'), (2, '{{"fan": "x"}}')""")
    assert await ids(connect(), text) == ["1"]


WEIGHTED = "setweight(to_tsvector('german', a), 'A') || to_tsvector('german', b)"


@pytest.mark.parametrize(
    "index",
    [
        f"ALTER TABLE {{0}} ADD w tsvector GENERATED ALWAYS AS ({WEIGHTED}) STORED;"
        "CREATE INDEX {0}_words ON {0} USING gin (w)",
        f"CREATE INDEX {{0}}_words ON {{0}} USING gin (({WEIGHTED}))",
    ],
    ids=["column", "expression"],
)
async def test_the_users_own_analysis_and_index_are_used(connect, sql, table, index):
    await sql.execute(f"""CREATE TABLE {table} (id int PRIMARY KEY, a text, b text);
        INSERT INTO {table} VALUES (1, 'Garten', 'Häuser'), (2, 'Häuser', 'Garten');
        INSERT INTO {table} SELECT n, 'x', 'y' FROM generate_series(3, 3000) n;
        {index.format(table)}; ANALYZE {table}""")
    found = await hits(adapter := connect(), "Hauses")
    assert [hit.id for hit in found] == ["2", "1"]
    assert list(msgspec.json.decode(found[0].fields)) == ["a", "b", "id"]
    await adapter.aclose()
    await until(sql, f"SELECT pg_stat_get_numscans('{table}_words'::regclass) > 0")


async def test_a_view_whose_ids_repeat_stays_within_the_filter(connect, sql, table):
    await sql.execute(f"""CREATE VIEW {table} (id, tenant, text) AS
        VALUES (1, 'acme', 'pump'), (1, 'globex', 'pump')""")
    [hit] = await hits(connect(), "pump", filter=parse_filter({"tenant": "acme"}))
    assert msgspec.json.decode(hit.fields)["tenant"] == "acme"


async def test_a_table_may_come_change_and_go(connect, sql, table):
    adapter, missing = connect(), f"there is no table '{table}'"
    with pytest.raises(BackendError, match=missing):
        await hits(adapter, "pump")
    await sql.execute(f"CREATE TABLE {table} AS SELECT 1 AS id, 'pump' AS a, 'fan' AS b")
    assert await ids(adapter, "pump") == ["1"]
    await sql.execute(f"ALTER TABLE {table} DROP b")
    assert await ids(adapter, "pump") == ["1"]
    await sql.execute(f"DROP TABLE {table}")
    with pytest.raises(BackendError, match=missing):
        await hits(adapter, "pump")


@pytest.mark.parametrize(
    ("type", "metric", "order", "best"),
    [
        ("vector", None, "132", 1),
        ("vector", "cosine", "132", 1),
        ("halfvec", "cosine", "132", 1),
        ("vector", "ip", "3124", 9),
        ("vector", "l2", "2413", 1 / 1.5),
    ],
)
async def test_the_index_decides_the_metric(connect, sql, table, type, metric, order, best):
    await sql.execute(f"""CREATE TABLE {table} (id int PRIMARY KEY, v {type}(2));
        INSERT INTO {table}
        VALUES (1, '[4,0]'), (2, '[1,0.5]'), (3, '[9,1]'), (4, '[0,0]'), (5, NULL)""")
    if metric:
        await sql.execute(f"CREATE INDEX ON {table} USING hnsw (v {type}_{metric}_ops)")
    adapter = connect(vector_field="v")
    answer = await adapter.search(BackendQuery(text="", limit=9, vector=[1, 0]))
    assert "".join(hit.id for hit in answer.candidates) == order
    assert answer.candidates[0].score == pytest.approx(best)
    assert (answer.to_cosine and answer.to_cosine(0.5)) == (0.5 if order == "132" else None)
    for vector in ([1, 0, 0], [math.nan, 1]):
        with pytest.raises(BackendError) as raised:
            await hits(adapter, vector=vector)
        assert raised.value.fault is Fault.REJECTED


@pytest.mark.parametrize("method", ["hnsw", "ivfflat"])
async def test_a_filtered_index_search_fills_its_list(connect, sql, table, url, method):
    rng = Random(0)
    await sql.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, far bool, v vector(3))")
    rows = [(n, n < 60, str([(-1) ** (n < 60), rng.random(), rng.random()])) for n in range(1500)]
    await sql.executemany(f"INSERT INTO {table} VALUES ($1, $2, $3::text::vector)", rows)
    await sql.execute(f"CREATE INDEX {table}_v ON {table} USING {method} (v vector_cosine_ops)")
    # The index is used, and gives up long before it reaches the far rows.
    options = "?enable_seqscan=off&hnsw.max_scan_tuples=200&ivfflat.max_probes=5"
    adapter = connect(url=url + options, vector_field="v")
    far = await ids(adapter, vector=[1, 0, 0], limit=50, filter=parse_filter({"far": True}))
    assert len(far) == 50
    assert max(map(int, far)) < 60
    assert len(await ids(adapter, vector=[1, 0, 0], limit=1200)) == 1200
    await adapter.aclose()
    await until(sql, f"SELECT pg_stat_get_numscans('{table}_v'::regclass) > 0")
