"""How each kind of field is mapped, and which existing mappings can hold it."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from search_broker.plugin import CONTEXT_FIELDS, RESERVED, FieldKind, covers
from search_broker.plugin.remote_store import KEY, SEARCHED_NOTES, kind_conflict
from search_broker_adapters.opensearch.analyzers import (
    CONTEXT_SUBFIELD,
    analysed_language,
    language_of,
    text_mapping,
)
from search_broker_adapters.opensearch.settings import OpenSearchSettings

# Lucene refuses a term of over 32,766 bytes, and a UTF-16 unit can take three.
_KEYWORD = {"type": "keyword", "ignore_above": 32_766 // 3}
_EXACT: Mapping[str, Any] = {"fields": {"keyword": _KEYWORD}}
# The built-in format takes no space for the T. A Java pattern's fraction has a fixed length.
_FRACTION = "".join(f"[.{'S' * digits}]" for digits in range(9, 0, -1))
_TIME = f"HH:mm[:ss{_FRACTION}][XXX][X]"
# It reads what `instant` reads, and no more: to a range filter, "2024" is not a date.
_DATES = f"uuuu-MM-dd||uuuu-MM-dd'T'{_TIME}||uuuu-MM-dd {_TIME}"

_NUMBER = {"type": "double", "coerce": False}
# A field's type can never change, so the first value gets one that also holds the wider kinds.
# `meta` says that only the narrow kind has been written so far.
_MAPPINGS: Mapping[str, Mapping[str, Any]] = {
    "keyword": _KEYWORD,
    "integer": {**_NUMBER, "meta": {"kind": "integer"}},
    "number": _NUMBER,
    "boolean": {"type": "boolean"},
    "date": {
        "type": "date",
        "format": _DATES,
        "ignore_malformed": True,
        "meta": {"kind": "date"},
        **_EXACT,
    },
}
_WIDENINGS = {("integer", "number"), ("date", "keyword"), ("date", "text")}
_STRINGS = {"text", "match_only_text", "search_as_you_type", "keyword", "wildcard"}
_FLOATS = {"double", "float", "half_float", "scaled_float"}
_TYPES_THAT_HOLD = {
    "text": _STRINGS,
    "keyword": _STRINGS | {"constant_keyword", "ip", "version"},
    "integer": _FLOATS | {"long", "integer", "short", "byte", "unsigned_long"},
    "number": _FLOATS,
    "boolean": {"boolean"},
    "date": _STRINGS | {"date", "date_nanos"},
}
_KINDS: Mapping[str, FieldKind] = {
    "text": "text",
    "keyword": "keyword",
    "boolean": "boolean",
    "date": "date",
    "date_nanos": "date",
    **dict.fromkeys(_TYPES_THAT_HOLD["integer"], "integer"),
    **dict.fromkeys(_FLOATS, "number"),
}
_UNSEARCHED = {"type": "keyword", "index": False, "doc_values": False}
# Every note is mapped, since another's index may guess at unknown fields, or refuse them.
_NOTES = {
    **dict.fromkeys((KEY, *SEARCHED_NOTES), _KEYWORD),
    f"{RESERVED}.chunk": {"type": "long"},
    f"{RESERVED}.digest": _UNSEARCHED,
    f"{RESERVED}.scope_fields": _UNSEARCHED,
}


def missing_properties(
    kinds: Mapping[str, str], existing: Mapping[str, Any], settings: OpenSearchSettings
) -> dict[str, Any]:
    """What to add to the `existing` mappings, by dotted path. A conflict is refused."""
    what = f"index {settings.index!r}"
    mapped = dict(_by_path(existing))
    language, ours = settings.language, analysed_language(existing)
    if ours and "language" not in settings.model_fields_set:
        language = ours
    text = text_mapping(language, language == ours)
    id_field = settings.id_field
    id_kind = {id_field: "keyword"} if id_field and id_field not in mapped else {}
    missing: dict[str, Any] = {path: note for path, note in _NOTES.items() if path not in mapped}
    for path, kind in {**id_kind, **kinds}.items():
        stored = mapped.get(path, {}).get("type", "object")
        if path not in mapped:
            missing[path] = _mapping(path, kind, text, settings)
        elif (_noted_kind(mapped[path]), kind) in _WIDENINGS:
            wider = "number" if kind == "number" else "keyword"
            missing[path] = mapped[path] | {"meta": {"kind": wider}}
        elif stored not in _TYPES_THAT_HOLD[kind] and not _takes_text(mapped[path], kind):
            raise kind_conflict(what, path, stored, kind)
        elif "language" in settings.model_fields_set and stored == "text":
            analyzer = language_of(mapped[path])
            if analyzer != settings.language:
                raise kind_conflict(what, path, f"{analyzer} text", f"{settings.language} text")
    return missing


def stored_kinds(mappings: Mapping[str, Any]) -> dict[str, FieldKind]:
    kinds = {
        path: _noted_kind(mapping) or _KINDS.get(mapping.get("type"))
        for path, mapping in _by_path(mappings)
        if not covers(RESERVED, path)
    }
    return {path: kind for path, kind in kinds.items() if kind}


def _noted_kind(mapping: Mapping[str, Any]) -> Any:
    kind = mapping.get("meta", {}).get("kind")
    return kind if kind in _TYPES_THAT_HOLD else None


def _takes_text(mapping: Mapping[str, Any], kind: str) -> bool:
    return _noted_kind(mapping) == "keyword" and kind in ("keyword", "text")


def _mapping(
    path: str, kind: str, text: Mapping[str, Any], settings: OpenSearchSettings
) -> Mapping[str, Any]:
    is_searched = any(
        fnmatchcase(path, field.partition("^")[0]) for field in settings.search_fields
    )
    words, subfields = {**text}, {**text.get("fields", {})}
    words.pop("fields", None)
    is_context = path in CONTEXT_FIELDS and kind in ("text", "keyword", "date")
    if is_context:
        subfields[CONTEXT_SUBFIELD] = words
    if kind == "text" or (kind in ("keyword", "date") and is_searched):
        # Nobody filters on a whole body of text, and an exact copy would double the index.
        subfields |= {} if path == "text" else _EXACT["fields"]
        return words | {"fields": subfields}
    return _KEYWORD | {"fields": subfields} if is_context else _MAPPINGS[kind]


def _by_path(mappings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, mapping in mappings.get("properties", {}).items():
        yield prefix + name, mapping
        yield from _by_path(mapping, f"{prefix}{name}.")
