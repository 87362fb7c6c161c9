"""The three kinds of index, and the stages that search each."""

import re
from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any
from uuid import UUID

from bson import ObjectId

from search_broker.plugin import BackendError, BackendQuery, Fault, counted
from search_broker_adapters.mongodb.filters import Json, required_values, to_match
from search_broker_adapters.mongodb.settings import MongoSettings

MAX_NEIGHBOURS = 10_000
_MAX_CANDIDATES = 10_000  # Atlas refuses more
_CANDIDATES_PER_HIT = 20  # as Atlas's manual advises
_MAX_PARTITIONS = 64
_ATLAS_TYPES = {str: "token", ObjectId: "objectId", UUID: "uuid", bool: "boolean"}


class TextIndex:
    score = "textScore"

    def __init__(self, collection: str, keys: list[str]) -> None:
        self._collection = collection
        self._prefix = keys[: keys.index("_fts")]

    def stages(self, query: BackendQuery) -> list[Json]:
        # Quotes make a phrase and a hyphen excludes. Neither is ever part of an indexed word.
        text = {"$text": {"$search": re.sub(r'["\-\x00]', " ", query.text)}}
        best: list[Json] = [
            {"$sort": {"score": {"$meta": self.score}, "_id": 1}},
            {"$limit": query.limit},
        ]
        kept = [*to_match(query.filter), *best]
        first, *rest = ([{"$match": text | part}, *kept] for part in self._partitions(query))
        unions = [{"$unionWith": {"coll": self._collection, "pipeline": each}} for each in rest]
        return [*first, *unions, *best] if rest else first

    def _partitions(self, query: BackendQuery) -> Iterator[Json]:
        """An index such as {tenant: 1, text: "text"} is searched for one tenant at a time."""
        required = required_values(query.filter) if self._prefix else {}
        # True equals 1 only in Python.
        choices = [
            {(v, v is True or v is False): {"$eq": v} for v in required.get(key, ())}.values()
            for key in self._prefix
        ]
        if not 0 < prod(map(len, choices)) <= _MAX_PARTITIONS:
            wanted = f"1 to {_MAX_PARTITIONS} values of {' and '.join(map(repr, self._prefix))}"
            raise BackendError(
                f"the text index needs a scope or filter with {wanted}", Fault.REJECTED
            )
        return (dict(zip(self._prefix, tests, strict=True)) for tests in product(*choices))


class SearchIndex:
    score = "searchScore"

    def __init__(self, settings: MongoSettings, definition: Json) -> None:
        self._settings = settings
        self._types = set(_mapped(definition["mappings"]))

    def stages(self, query: BackendQuery) -> list[Json]:
        text = {"text": {"query": query.text, "path": self._settings.search_fields}}
        narrowing = []
        for path, values in required_values(query.filter).items():
            tests = [
                {"in": {"path": path, "value": group}}
                for group in _by_type(values)
                if (path, _ATLAS_TYPES.get(type(group[0]))) in self._types
            ]
            # Numbers are indexed without a mapping, so a missing one does not rule them out.
            if tests and all(type(value) in _ATLAS_TYPES for value in values):
                narrowing.append({"compound": {"should": tests, "minimumShouldMatch": 1}})
        operator = {"compound": {"must": [text], "filter": narrowing}} if narrowing else text
        search = {"$search": {"index": self._settings.search_index, **operator}}
        return [search, *to_match(query.filter), {"$limit": query.limit}]


class VectorIndex:
    score = "vectorSearchScore"

    def __init__(self, name: str, vector: Json, fields: list[Json]) -> None:
        self._name, self._path = name, vector["path"]
        self._filterable = {field["path"] for field in fields if field["type"] == "filter"}
        self.dimensions: int = vector["numDimensions"]
        self.is_cosine: bool = vector["similarity"] == "cosine"

    def stages(self, query: BackendQuery) -> list[Json]:
        """No `$match` follows: a list that it shortened would look like all that there is."""
        vector = list(map(float, query.vector if query.vector is not None else ()))
        if len(vector) != self.dimensions:
            sizes = f"{counted(len(vector), 'dimension')}, but the index has {self.dimensions}"
            raise BackendError(f"the vector has {sizes}", Fault.REJECTED)
        search: Json = {"index": self._name, "path": self._path, "queryVector": vector}
        search["limit"] = query.limit
        search["numCandidates"] = min(query.limit * _CANDIDATES_PER_HIT, _MAX_CANDIDATES)
        if narrowing := [
            {"$or": [{path: {"$in": group}} for group in _by_type(values)]}
            for path, values in required_values(query.filter).items()
            if path in self._filterable
        ]:
            search["filter"] = {"$and": narrowing}
        return [{"$vectorSearch": search}]


Index = TextIndex | SearchIndex | VectorIndex


def _by_type(values: list[Any]) -> list[list[Any]]:
    """Atlas takes lists of one type only."""
    return [[v for v in values if type(v) is kind] for kind in dict.fromkeys(map(type, values))]


def _mapped(mapping: Json, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each path and type that a search index names."""
    for name, entry in mapping.get("fields", {}).items():
        for field in entry if isinstance(entry, list) else [entry]:
            yield prefix + name, field["type"]
            if field["type"] == "document":
                yield from _mapped(field, f"{prefix}{name}.")
