"""Filters on a user's own columns and JSON, against `matches` on the fields that hits show."""

import json
from random import Random

import msgspec
import pytest

from search_broker.plugin import BackendQuery, Unenforceable, matches, parse_filter, restricted
from search_broker.testing.filters import RandomFilters
from tests.support.postgres import until

UUID = "0b0f3c1e-7a53-4c8e-9d53-5f1f0c2a9e11"
TEXTS = ["'a'", "'A'", "'a '", "'1'", "''", "'2024-03-01'", "'2024-02-30'"]
DAYS = [
    "'2024-03-01'",
    "'2024-03-02 00:00+01'",
    "'2024-03-01 12:00'",
    "'infinity'",
    "'0044-03-15 BC'",
]
FRACTIONS = ["1", "0.1", "2.50", "-3", "'NaN'", "'Infinity'"]
COLUMNS = {
    "text": TEXTS,
    "varchar(12)": TEXTS,
    "char(2)": TEXTS[:5],
    "citext": TEXTS,
    "text COLLATE caseless": TEXTS,
    "label": TEXTS,
    "mood": ["'a'", "'A'"],
    "uuid": [f"'{UUID}'"],
    "smallint": ["1", "-3", "32767"],
    "bigint": ["1", "0", "9007199254740993", "9223372036854775807"],
    "numeric": FRACTIONS,
    "real": FRACTIONS,
    "float8": FRACTIONS,
    "boolean": ["true", "false"],
    "date": DAYS,
    "timestamp": DAYS,
    "timestamptz": DAYS,
    "inet": ["'10.0.0.1'"],
    "text[]": ["'{a,1}'", "'{}'", "'{NULL}'", "'{{A},{a}}'"],
    "varchar(3)[]": ["'{a,1}'", "'{NULL,A}'"],
    "mood[]": ["'{a}'", "'{A,a}'"],
    "int[]": ["'{1,5}'", "'{-3}'", "'{}'"],
    "uuid[]": [f"'{{{UUID}}}'"],
    "date[]": ["'{2024-03-01,2020-01-01}'"],
    "json": ["'1'", "'null'", """'["a", [2.5]]'"""],
}
NUMBERS = (1, 1.0, 0.1, 2.5, -3, 0, 32768, 2**53 + 1, float(2**53), 2**63 - 1, 1e20)
TIMES = (
    *("2024-03-01", "2024-03-01T12:00:00Z", "2024-03-02T00:00:00+01:00", "2024-03-01 23:00"),
    *("2024-02-29T23:59:59.9999999", "2024-03-02T20:00+2000", "2024-03-01T11:30-00:30"),
    "2024-03-01T13:00+01",
)
VALUES = (
    *NUMBERS,
    *("a", "A", "a ", "1", "", "NaN", "10.0.0.1", "a\"\\'", "a\0", "\n泵🙂", True, False),
    *(UUID, UUID.upper(), "2024-02-30", "2023-02-29", "2024-03-01T25:00", "0000-01-01"),
)


async def found(adapter, filter=None):
    answer = await adapter.search(BackendQuery(text="pump", limit=1000, filter=filter))
    return {hit.id: msgspec.json.decode(hit.fields) for hit in answer.candidates}


async def agrees_with_matches(adapter, fields, rounds):
    documents, rng = await found(adapter), Random(0)
    filters, useful = RandomFilters(fields, NUMBERS, TIMES, VALUES), 0
    for _ in range(rounds):
        filter = parse_filter(source := filters.draw(rng, depth=1))
        wanted = {id for id, fields in documents.items() if not filter or matches(filter, fields)}
        assert set(await found(adapter, filter)) == wanted, source
        useful += 0 < len(wanted) < len(documents)
    assert useful > rounds / 4


async def test_typed_columns(connect, sql, table):
    await sql.execute(f"""CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('a', 'A');
        CREATE DOMAIN label AS varchar(12);
        CREATE COLLATION caseless
            (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE TABLE {table} (id serial PRIMARY KEY, words tsvector DEFAULT 'pump',
            {", ".join(f'"{type}" {type}' for type in COLUMNS)})""")
    for n in range(8):
        row = ", ".join([*each, "NULL"][n % (len(each) + 1)] for each in COLUMNS.values())
        await sql.execute(f"INSERT INTO {table} VALUES (DEFAULT, DEFAULT, {row})")
    adapter = connect()
    documents = await found(adapter)
    for name in COLUMNS:  # Every value at once shows a wrong one, whichever it is.
        tests = [
            {"$in": [v for v in VALUES if type(v) is kind]} for kind in (str, int, float, bool)
        ]
        tests += [{"$ne": "a"}, {"$gt": 0.1}, {"$lte": 2**53}, {"$exists": True}]
        for test in (*tests, {"$gt": TIMES[1]}, {"$lt": TIMES[2]}):
            filter = parse_filter({name: test})
            wanted = {id for id, fields in documents.items() if matches(filter, fields)}
            assert set(await found(adapter, filter)) == wanted, (name, test)
    fields = {name: TIMES if "date" in name or "time" in name else VALUES for name in COLUMNS}
    await agrees_with_matches(adapter, fields, 200)
    with pytest.raises(Unenforceable, match="'words' is not a field"):
        await found(adapter, parse_filter({"words": {"$exists": False}}))


def random_json(rng, depth):
    roll = rng.randrange(4) if depth else 0
    if roll == 0:
        return rng.choice([None, rng.choice(TIMES), rng.choice([v for v in VALUES if v != "a\0"])])
    if roll == 1:
        return [random_json(rng, depth - 1) for _ in range(rng.randrange(3))]
    keys = rng.sample(["a", "b", "a.b", "b.a", "a.b.a", "it's $x\\"], 3)
    return {key: random_json(rng, depth - 1) for key in keys}


@pytest.mark.parametrize("prefix", ["meta.", ""])
async def test_json(connect, sql, table, prefix):
    rng = Random(1)
    await sql.execute(f"""CREATE TABLE {table} (
        id serial PRIMARY KEY, words tsvector DEFAULT 'pump', meta jsonb)""")
    rows = [json.dumps(random_json(rng, 4)) for _ in range(120)]
    rows += [json.dumps({"b": value}) for value in (*TIMES, *VALUES) if value != "a\0"]
    await sql.executemany(f"INSERT INTO {table} (meta) VALUES ($1)", zip([None, *rows]))
    paths = {
        "a": VALUES,
        "b": TIMES,
        "a.b": VALUES,
        "b.a": TIMES,
        "a.b.a": VALUES,
        "it's $x\\": VALUES,
    }
    adapter = connect() if prefix else connect(json_column="meta")
    await agrees_with_matches(adapter, {prefix + path: v for path, v in paths.items()}, 250)


async def test_the_longest_list_of_values(connect, sql, table):
    await sql.execute(f"""CREATE TABLE {table} (id int PRIMARY KEY, text text, meta jsonb);
        INSERT INTO {table} VALUES (1, 'pump', '{{"n": 9999}}'), (10000, 'pump', '{{"n": -1}}')""")
    for field in ("id", "meta.n"):
        filter = parse_filter({field: {"$in": list(range(10_000))}})
        assert list(await found(connect(), filter)) == ["1"]


@pytest.mark.parametrize(
    ("type", "value", "method", "field", "wanted"),
    [
        ("text", "n", "btree", "tenant", ("7", 7)),
        ("varchar(9)", "n", "btree", "tenant", ("7", 7)),
        ("int", "n", "btree", "tenant", ("7", 7)),
        (
            "uuid",
            f"CASE n WHEN 7 THEN '{UUID}' ELSE gen_random_uuid() END",
            "btree",
            "tenant",
            (UUID,),
        ),
        ("text[]", "ARRAY[n]", "gin", "tenant", ("7", 7)),
        ("jsonb", "jsonb_build_object('id', n)", "gin", "tenant.id", ("7", 7)),
    ],
)
async def test_a_scope_uses_the_users_index(
    connect, sql, table, type, value, method, field, wanted
):
    await sql.execute(f"""CREATE TABLE {table} (id int PRIMARY KEY, text text, tenant {type});
        INSERT INTO {table} SELECT n, 'pump', {value} FROM generate_series(1, 3000) n;
        CREATE INDEX {table}_tenant ON {table} USING {method} (tenant); ANALYZE {table}""")
    adapter = connect()
    assert list(await found(adapter, restricted(None, {field: wanted}))) == ["7"]
    await adapter.aclose()  # A connection reports its scans as it ends.
    await until(sql, f"SELECT pg_stat_get_numscans('{table}_tenant'::regclass) > 0")
