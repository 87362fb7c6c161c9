"""A record as it is stored: its fields, and our notes beside them. This is a stored format."""

from typing import Any

from search_broker.model.contracts import Vector
from search_broker.model.keys import split_key
from search_broker.model.paths import value_at
from search_broker.model.writing import RESERVED, Record
from search_broker.plugin.remote_store.marks import refusal

KEY = f"{RESERVED}.id"
PLAIN_ID, OWNER = f"{RESERVED}.plain_id", f"{RESERVED}.owner"
"""The two parts of the key, in scoped records only."""
ORIGIN, FILE = f"{RESERVED}.origin", f"{RESERVED}.file"
SEARCHED_NOTES = (PLAIN_ID, OWNER, ORIGIN, FILE)


def stored_document(record: Record, id_field: str | None, **notes: Any) -> dict[str, Any]:
    """The record's fields, with our notes, and with its id wherever `id_field` will look."""
    id, owner = split_key(record.id)
    notes["id"] = record.id
    if owner:
        notes["plain_id"], notes["owner"] = id, owner
    if record.scope_fields:
        notes["scope_fields"] = record.scope_fields
    if record.origin is not None:
        notes["origin"] = record.origin
    if record.chunk_of:
        notes["file"], notes["chunk"] = record.chunk_of
    document = {**record.fields, RESERVED: notes}
    if id_field is None:
        return document
    present = value_at(document, id_field)
    if present is None:
        return _with_value(document, id_field, id)
    if str(present) != id:
        raise refusal(
            f"document {id!r} has {present!r} in id_field {id_field!r}: "
            "take the ids from that field, or remove `id_field`"
        )
    return document


def notes_in(document: dict[str, Any] | None) -> dict[str, Any]:
    notes = (document or {}).get(RESERVED)
    return notes if isinstance(notes, dict) else {}


def stored_record(
    key: str, document: dict[str, Any], digest_note: str = "digest", vector: Vector | None = None
) -> Record:
    notes = notes_in(document)
    return Record(
        id=key,
        fields={name: value for name, value in document.items() if name != RESERVED},
        digest=notes.get(digest_note) or "",
        chunk_of=(notes["file"], notes["chunk"]) if "file" in notes else None,
        vector=vector,
        origin=notes.get("origin"),
        scope_fields=tuple(notes.get("scope_fields", ())),
    )


def _with_value(document: dict[str, Any], path: str, value: str) -> dict[str, Any]:
    key, dot, rest = path.partition(".")
    inner = document.get(key, {})
    if dot and isinstance(inner, dict):
        return document | {key: _with_value(inner, rest, value)}
    return document | {path: value}
