"""On a real MongoDB, a filter keeps what `matches` keeps of the documents as hits show them."""

from datetime import UTC, datetime
from math import inf, nan
from random import Random
from uuid import UUID

import pytest
from bson import Code, DatetimeMS, Decimal128, Int64, MaxKey, MinKey, ObjectId, Regex, Timestamp

from search_broker.plugin import BackendQuery, Unenforceable, matches, parse_filter, restricted
from search_broker.testing.filters import RandomFilters

OID, KEY = "65f1a2b3c4d5e6f708192a3b", "0b9e7c1e-6a52-4f0b-9d43-1f2e3d4c5b6a"
TEXTS = ["acme", "Acme", "ácme", "", "$text", "$$ROOT", "2", "a\0b", OID, OID.upper(), KEY]
NUMBERS = [0, 1, 2, 2.0, -1.5, 9.99, 2**53, 2**53 + 1]
TIMES = [
    "2024-03-01",
    "2024-03-01 00:00",
    "2024-03-01T00:00:00.000Z",
    "2024-03-01T00:00:00.0005",
    "2024-02-29T23:59:59.999999999Z",
    "2024-03-01T05:30:00+0530",
    "2024-02-29T23:30-00:30",
    "2024-03-02T00:00+01",
    "1969-12-31T23:59:59.5Z",
    "0001-01-01",
    "9999-12-31",
]
NEARLY_TIMES = ["2024-02-30", "2023-02-29", "2024-13-01", "2024-00-10", "2024-03-00", "0000-01-01"]
NEARLY_TIMES += ["2024-03-01\n", "2024-03-01T25:00", "2024-03-01T23:59:60", "March 1, 2024"]
STORED = [
    *(*TEXTS, *NUMBERS, *TIMES, *NEARLY_TIMES, True, False, None, nan, inf, -inf, Int64(2)),
    *map(Decimal128, ["9.99", "2.00", "NaN", "1E+400", "-1E+400", "1E-400"]),
    *(
        ObjectId(OID),
        UUID(KEY),
        datetime(2024, 3, 1, tzinfo=UTC),
        DatetimeMS(-1),
        DatetimeMS(2**62),
    ),
    *(b"acme", Code("acme"), Regex("acme"), Timestamp(2, 2), MinKey(), MaxKey(), [], [None], {}),
]
PATHS = ["a", "b", "a.b", "a.0", "a.b.a"]
FILTERS = RandomFilters(
    dict.fromkeys(PATHS, (*TEXTS, *NUMBERS, True, False)) | {"b": TIMES, "a.b": TIMES},
    numbers=NUMBERS,
    times=TIMES,
    others=(*TEXTS, *NUMBERS, *NEARLY_TIMES, True),
)


def random_value(rng, depth):
    roll = rng.randrange(4 if depth else 1)
    if roll < 2:
        return rng.choice(STORED)
    if roll == 2:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return {key: random_value(rng, depth - 1) for key in rng.sample(["a", "b", "0", "b.a"], 2)}


async def found(adapter, filter=None):
    answer = await adapter.search(BackendQuery(text="pump", limit=1000, filter=filter))
    return {hit.id: hit.fields for hit in answer.candidates}


async def test_every_type_and_shape_in_a_collection_that_ignores_case(fill, open_adapter):
    rng = Random(0)
    documents = [{"a": value, "b": value} for value in STORED]
    for _ in range(100):
        documents.append({key: random_value(rng, 3) for key in rng.sample(["a", "b", "a.b"], 2)})
    documents = [each | {"_id": n, "text": "pump"} for n, each in enumerate(documents)]
    adapter = await open_adapter(fill(documents, collation={"locale": "en", "strength": 1}))
    everything = await found(adapter)
    assert len(everything) == len(documents)

    filters = [parse_filter(FILTERS.draw(rng, 1)) for _ in range(150)]
    filters += [restricted(None, {"a": (value,)}) for value in (*TEXTS, *NUMBERS, *TIMES, True)]
    filters += [parse_filter({"a": {op: to}}) for op in ("$gt", "$lte") for to in (0, *TIMES)]
    filters += [parse_filter({path: {"$exists": True}}) for path in PATHS]
    for filter in filters:
        wanted = {id for id, fields in everything.items() if matches(filter, fields)}
        assert set(await found(adapter, filter)) == wanted, filter


async def test_hits_show_plain_json(fill, open_adapter):
    stored = {"_id": ObjectId(OID), "key": UUID(KEY), "price": Decimal128("9.99"), "score": "own"}
    stored |= {"text": "pump", "at": [datetime(2024, 3, 1, tzinfo=UTC)], "raw": b"a"}
    assert await found(await open_adapter(fill([stored]))) == {
        OID: {
            "_id": OID,
            "key": KEY,
            "price": 9.99,
            "score": "own",
            "text": "pump",
            "at": ["2024-03-01T00:00:00.000Z"],
            "raw": {"$binary": {"base64": "YQ==", "subType": "00"}},
        }
    }


async def test_the_deepest_filter_works_and_a_deeper_path_is_refused(fill, open_adapter):
    document = {"_id": 1, "text": "pump", "a": {"b": [{"c.d": {"e": [[["2024-03-01"]]]}}]}}
    adapter = await open_adapter(fill([document]))
    source = {"a.b.c.d.e": "2024-03-01"}
    for _ in range(15):
        source = {"$or": [source, {"x": 1}], "text": "pump"}
    assert list(await found(adapter, parse_filter(source))) == [1]
    for paths in (["a.b.c.d.e.f"], ["a.$where"], [f"a.b.c.d.{n}" for n in range(65)]):
        with pytest.raises(Unenforceable, match="dots"):
            await found(adapter, parse_filter(dict.fromkeys(paths, 1)))
