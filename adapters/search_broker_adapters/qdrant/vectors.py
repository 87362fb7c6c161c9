"""Fetching the stored vectors of documents."""

from collections.abc import Sequence
from typing import Any

import msgspec

from search_broker.plugin import And, Filter, OneOf, Or, Vector, holding, split_key
from search_broker.plugin.remote_store import OWNER
from search_broker_adapters.qdrant.collection import Collection
from search_broker_adapters.qdrant.filters import Condition, all_of
from search_broker_adapters.qdrant.ids import point_ids
from search_broker_adapters.qdrant.keys import payload_key
from search_broker_adapters.qdrant.schema import Schema

_UNTESTABLE: dict[str | None, type] = {"integer": str, "float": str, "keyword": int, "uuid": int}


class _Point(msgspec.Struct):
    vector: Any = None


class _Points(msgspec.Struct):
    points: list[_Point]


class _Reply(msgspec.Struct):
    result: list[_Points]


_REPLY = msgspec.json.Decoder(_Reply)


async def stored_vectors(
    collection: Collection, field: str | None, ids: Sequence[str], filter: Filter | None
) -> dict[str, Vector]:
    """One request holds a query for each id, so that no document's chunks crowd out another's."""
    ids = list(dict.fromkeys(ids))
    if not ids:
        return {}
    within = () if filter is None else (filter,)

    async def request() -> dict[str, Vector]:
        await collection.find_vector()
        name = collection.vector_name
        schema = await collection.schema()
        shared = [{"has_vector": name}, *[await collection.condition(each) for each in within]]
        wanted: list[tuple[str, list[Condition]]] = []
        for id in ids:
            if field is None:
                wanted.append((id, [{"has_id": point_ids(id)}]))
                continue
            value, owner = split_key(id)
            has_value = await collection.condition(holds(field, [value], schema))
            wanted += [(id, [has_value, *each]) for each in _owner_tests(owner, schema)]
        searches = [
            {"filter": all_of([*conditions, *shared]), "limit": 1, "with_vector": [name]}
            for _, conditions in wanted
        ]
        reply = await collection.post(collection.batch_url, {"searches": searches}, _REPLY)
        return {
            id: vector
            for (id, _), result in zip(wanted, reply.result, strict=False)
            for point in result.points
            if (vector := dense_vector(point.vector, name))
        }

    tests = (*within, OneOf(field, tuple(ids))) if field else within
    return await collection.attempt(request, And(tests))


def holds(field: str, ids: Sequence[str], schema: Schema) -> Filter:
    """Strict mode can test only the type of id that the field's index is made for."""
    index = schema.index_type(payload_key(field)) if schema.needs_indexes else None
    tests = (test for test in holding(field, ids) if test.values)
    return Or(tuple(test for test in tests if type(test.values[0]) is not _UNTESTABLE.get(index)))


def dense_vector(stored: Any, name: str) -> Vector | None:
    vector = stored.get(name) if isinstance(stored, dict) else stored
    is_dense = isinstance(vector, list) and vector and not isinstance(vector[0], list)
    return vector if is_dense else None


def _owner_tests(owner: str, schema: Schema) -> list[list[Condition]]:
    """The ways to look for an id's owner, the best last. With none given, any will do."""
    is_indexed = schema.index_type(OWNER) is not None
    if not owner:
        return [[], [{"is_empty": {"key": OWNER}}]] if is_indexed else [[]]
    if not is_indexed and schema.needs_indexes:  # No scoped record has been written here.
        return [[{"has_id": []}]]
    return [[{"key": OWNER, "match": {"value": owner}}]]
