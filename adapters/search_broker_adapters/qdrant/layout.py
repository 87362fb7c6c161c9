"""The payload indexes that a collection needs, and what those it has say of its fields."""

from collections.abc import Mapping

from search_broker.plugin import RESERVED, FieldKind, covers
from search_broker.plugin.remote_store import SEARCHED_NOTES, is_ours, kind_conflict, mark_in
from search_broker_adapters.qdrant.keys import is_spellable, payload_key
from search_broker_adapters.qdrant.schema import Schema
from search_broker_adapters.qdrant.settings import QdrantSettings

# Every index costs memory and slows writing, and Qdrant Cloud allows 100.
_MAX_INDEXES = 48
# The first is the one to create. An index of any other type would miss the kind's values.
_INDEXES: Mapping[FieldKind, tuple[str, ...]] = {
    "keyword": ("keyword", "text", "uuid"),
    "integer": ("integer", "float"),
    "number": ("float",),
    "boolean": ("bool",),
    "date": ("datetime", "keyword", "text"),
}
# An index that can be replaced by the one for this kind, which holds its values too.
_WIDENINGS = {("integer", "number"), ("datetime", "keyword")}
_KINDS = {indexes[0]: kind for kind, indexes in _INDEXES.items()}


def missing_indexes(
    kinds: Mapping[str, FieldKind], schema: Schema, id_field: str | None, what: str
) -> dict[str, str]:
    """The type of each payload index to create, by key. A conflict is refused."""
    essential = [*SEARCHED_NOTES, *([id_field] if id_field else [])]
    wanted: dict[str, FieldKind] = {p: "keyword" for p in essential if not _index(schema, p)}
    missing: dict[str, str] = {}
    for path, kind in (wanted | dict(kinds)).items():
        stored = _index(schema, path)
        if kind == "text" and (path in essential or stored == "datetime"):
            kind = "keyword"
        if kind not in _INDEXES or not is_spellable(path) or stored in _INDEXES[kind]:
            continue
        if stored and not (is_ours(schema.config.metadata) and (stored, kind) in _WIDENINGS):
            raise kind_conflict(what, path, stored, kind)
        if stored or path in essential or len(schema.payload_schema) + len(missing) < _MAX_INDEXES:
            missing[payload_key(path)] = _INDEXES[kind][0]
    return missing


def stored_kinds(schema: Schema) -> dict[str, FieldKind]:
    return {
        key.replace('"', ""): _KINDS[index.data_type]
        for key, index in schema.payload_schema.items()
        if index.data_type in _KINDS and not covers(RESERVED, key)
    }


def options_key(vector: str | None) -> str:
    """Where our mark has the options that a BM25 vector was written with."""
    return f"options:{vector}"


def other_text_options(schema: Schema, settings: QdrantSettings) -> str | None:
    """Words analysed in one way are not found in another."""
    metadata = schema.config.metadata
    stored = mark_in(metadata).get(options_key(settings.vector_name), {})
    if settings.uses_bm25 and is_ours(metadata) and stored != settings.text_options:
        return f"collection {settings.collection!r} was written with `text_options: {stored}`"
    return None


def _index(schema: Schema, path: str) -> str | None:
    return schema.index_type(payload_key(path))
