"""A collection's vectors and payload indexes."""

from collections.abc import Mapping

from qdrant_client import models
from qdrant_client.models import PayloadSchemaType as Index

from search_broker_adapters.qdrant.keys import is_spellable, payload_key
from search_broker_adapters.remote_index import CHUNK, FILE, kind_conflict

# Every index costs memory and slows writing, and Qdrant Cloud allows 100.
_MAX_INDEXES = 48
# The first is the one to create. An index of any other type would miss the kind's values.
_INDEXES = {
    "keyword": (Index.KEYWORD, Index.TEXT, Index.UUID),
    "integer": (Index.INTEGER, Index.FLOAT),
    "number": (Index.FLOAT,),
    "boolean": (Index.BOOL,),
    "date": (Index.DATETIME, Index.KEYWORD, Index.TEXT),
}


def dense_vectors(info: models.CollectionInfo) -> Mapping[str, models.VectorParams]:
    vectors = info.config.params.vectors
    return {"": vectors} if isinstance(vectors, models.VectorParams) else vectors or {}


def vector_names(info: models.CollectionInfo) -> set[str]:
    return {*dense_vectors(info), *(info.config.params.sparse_vectors or {})}


def missing_indexes(
    kinds: Mapping[str, str], existing: Mapping[str, models.PayloadIndexInfo], what: str
) -> dict[str, Index]:
    """The payload indexes to add, by key. A conflict is refused."""
    missing: dict[str, Index] = {}
    for path, kind in {FILE: "keyword", CHUNK: "integer", **kinds}.items():
        if kind not in _INDEXES or not is_spellable(path):
            continue
        key = payload_key(path)
        if key in existing:
            if existing[key].data_type not in _INDEXES[kind]:
                raise kind_conflict(what, path, existing[key].data_type.value, kind)
        elif path in (FILE, CHUNK) or len(existing) + len(missing) < _MAX_INDEXES:
            missing[key] = _INDEXES[kind][0]
    return missing
