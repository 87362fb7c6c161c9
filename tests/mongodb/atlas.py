"""A stand-in for Atlas's search process. The stages after the first run on a real MongoDB.

Written from MongoDB's manual (the pages on `$vectorSearch` and `$listSearchIndexes`) and from
github.com/mongodb/mongot (`VectorSearchFilterQueryFactory`, `InQueryFactory`). `$search` is
played by `$text`, so the collection needs a text index too.
"""

import math
import re

from pymongo.asynchronous.collection import AsyncCollection
from pymongo.errors import OperationFailure

WORDS = {
    "mappings": {
        "dynamic": True,
        "fields": {"tenant": [{"type": "token"}, {"type": "objectId"}]},
    }
}
VECTORS = {
    "fields": [
        {"type": "vector", "path": "embedding", "numDimensions": 2, "similarity": "cosine"},
        {"type": "filter", "path": "tenant"},
    ]
}


class Atlas:
    def __init__(self, monkeypatch):
        self.indexes = {"default": WORDS, "vectors": VECTORS}
        self.is_ready = True
        self.asked = []
        run = AsyncCollection.aggregate

        async def list_search_indexes(collection):
            state = {"queryable": self.is_ready, "status": "READY" if self.is_ready else "BUILDING"}
            rows = [state | {"name": k, "latestDefinition": v} for k, v in self.indexes.items()]
            return await collection.database.aggregate([{"$documents": rows}])

        async def aggregate(collection, pipeline, **options):
            [(name, stage)] = pipeline[0].items()
            if name not in ("$search", "$vectorSearch"):
                return await run(collection, pipeline, **options)
            self.asked.append(stage)
            first, meta = (
                (_search, "searchScore") if name == "$search" else (_nearest, "vectorSearchScore")
            )
            # An index that does not exist finds nothing.
            found = first(stage) if stage["index"] in self.indexes else [{"$match": {"$expr": 0}}]
            *middle, last = pipeline[1:]
            assert last["$project"]["score"] == {"$meta": meta}
            project = {"$project": last["$project"] | {"score": "$_score"}}
            rest = [*middle, project, {"$unset": "fields._score"}]
            return await run(collection, [*found, *rest], **options)

        monkeypatch.setattr(AsyncCollection, "list_search_indexes", list_search_indexes)
        monkeypatch.setattr(AsyncCollection, "aggregate", aggregate)


def _search(stage):
    compound = stage.get("compound", {"must": [stage], "filter": []})
    [must] = compound["must"]
    assert must["text"].keys() == {"query", "path"}
    tests = [{"$text": {"$search": " ".join(re.findall(r"\w+", must["text"]["query"]))}}]
    for clause in compound["filter"]:
        options = [each["in"] for each in clause["compound"]["should"]]
        tests.append({"$or": [_in(each["path"], each["value"], "token") for each in options]})
    return _ranked(tests, {"$meta": "textScore"})


def _nearest(stage):
    assert stage.keys() - {"filter"} == {"index", "path", "queryVector", "limit", "numCandidates"}
    assert stage["limit"] <= stage["numCandidates"] <= 10_000
    tests = [{stage["path"]: {"$exists": True}}]
    for clause in stage.get("filter", {"$and": []})["$and"]:
        options = [item for each in clause["$or"] for item in each.items()]
        tests.append({"$or": [_in(path, test["$in"], "filter") for path, test in options]})
    length = math.hypot(*stage["queryVector"])  # The stored vectors have unit length.
    terms = [
        {"$multiply": [value / length, {"$arrayElemAt": [f"${stage['path']}", n]}]}
        for n, value in enumerate(stage["queryVector"])
    ]
    return [*_ranked(tests, {"$divide": [{"$add": [1, *terms]}, 2]}), {"$limit": stage["limit"]}]


def _in(path, values, kind):
    if path != "tenant":
        raise OperationFailure(f"Path '{path}' needs to be indexed as {kind}", 8)
    assert len(set(map(type, values))) == 1
    return {path: {"$in": values}}


def _ranked(tests, score):
    return [{"$match": {"$and": tests}}, {"$set": {"_score": score}}, {"$sort": {"_score": -1}}]
