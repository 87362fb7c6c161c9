import json
from collections import Counter
from random import Random

import pytest

from search_broker import Broker
from search_broker.plugin import BackendQuery, Counting, elements, matches, parse_filter, value_at

FACETS = ("brand", "tags", "sold", "meta.size", "meta.parts.name", "missing")
SIZES = (None, 2, 2.0, "2", 1, True, 2.5, [2, [2.0, "L"], None], {"a": 1}, [])


@pytest.fixture
async def documents(sql, table):
    rng = Random(0)
    documents = [
        {
            "id": n,
            "text": " ".join(rng.sample(["pump", "fan", "valve", "belt"], 2)),
            "brand": rng.choice(["Tundra", "tundra", "", None]),
            "tags": rng.choices(["x", "y", "z", None], k=rng.randrange(4)),
            "sold": rng.choice([True, False, None]),
            "meta": {
                "size": rng.choice(SIZES),
                "parts": [{"name": c} for c in rng.choices("ab", k=2)],
            },
        }
        for n in range(200)
    ]
    await sql.execute(f"""CREATE TABLE {table} (
        id int PRIMARY KEY, text text, brand text, tags text[], sold bool, meta jsonb, v vector)""")
    insert = f"INSERT INTO {table} SELECT * FROM jsonb_populate_recordset(NULL::{table}, $1)"
    await sql.execute(insert, json.dumps(documents))
    return documents


def typed(value):
    return isinstance(value, bool), value


@pytest.mark.parametrize("text", ["pump", "pump fan", "zebra"])
@pytest.mark.parametrize("source", [{}, {"tags": {"$ne": "x"}}], ids=str)
async def test_counts_equal_brute_force(connect, documents, text, source):
    filter = parse_filter(source)
    kept = [d for d in documents if set(text.split()) & set(d["text"].split())]
    kept = [d for d in kept if not filter or matches(filter, d)]
    query = BackendQuery(text=text, limit=3, filter=filter, counting=Counting(FACETS))
    counts = (await connect().search(query)).counts
    assert (counts.total, counts.is_exact, counts.problem) == (len(kept), True, None)
    for path in FACETS:
        each = (
            {typed(v) for v in elements(value_at(d, path)) if type(v) is not dict} for d in kept
        )
        found = counts.facets[path]
        assert {typed(v): n for v, n in found} == Counter(v for values in each for v in values)
        assert [n for _, n in found] == sorted((n for _, n in found), reverse=True)


async def test_the_limit_and_a_path_that_cannot_be_counted(connect, documents):
    async def counts(counting):
        return (await connect().search(BackendQuery(text="fan", limit=1, counting=counting))).counts

    whole, cut = await counts(Counting(("tags",))), await counts(Counting(("v", "tags"), 2))
    assert cut.facets == {"tags": whole.facets["tags"][:2]}
    assert "'v'" in cut.problem
    assert (await counts(Counting())).total == whole.total
    assert await counts(None) is None


async def test_through_the_broker(section, documents):
    async with Broker.from_dict({"backends": {"pg": section()}, "timeout": "30s"}) as broker:
        response = await broker.search("fan", total=True, facets=["sold"], scope={"tags": "x"})
    kept = [d["sold"] for d in documents if "fan" in d["text"] and "x" in d["tags"]]
    assert response.total.value == len(kept)
    found = {each.value: each.count for each in response.facets["sold"]}
    assert found == {value: kept.count(value) for value in (True, False)}
