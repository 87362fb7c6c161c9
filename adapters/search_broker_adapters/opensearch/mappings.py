"""How each kind of field is mapped, and which existing mappings can hold it."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from search_broker.plugin import RESERVED
from search_broker_adapters.opensearch.settings import OpenSearchSettings
from search_broker_adapters.remote_index import CHUNK, FILE, kind_conflict

# Lucene refuses a term of over 32,766 bytes, and a UTF-16 unit can take three.
_KEYWORD = {"type": "keyword", "ignore_above": 32_766 // 3}
_EXACT = {"fields": {"keyword": _KEYWORD}}
# The built-in format takes no space for the T. A Java pattern's fraction has a fixed length.
_FRACTION = "".join(f"[.{'S' * digits}]" for digits in range(9, 0, -1))
_DATES = f"strict_date_optional_time||uuuu-MM-dd[ ]['T']HH:mm[:ss{_FRACTION}][XXX][X]"

_MAPPINGS: Mapping[str, Mapping[str, Any]] = {
    "keyword": _KEYWORD,
    "integer": {"type": "long"},
    "number": {"type": "double"},
    "boolean": {"type": "boolean"},
    "date": {"type": "date", "format": _DATES, **_EXACT},
}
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
_NOTES = {f"{RESERVED}.id": "keyword", FILE: "keyword", CHUNK: "integer"}


def missing_properties(
    kinds: Mapping[str, str], existing: Mapping[str, Any], settings: OpenSearchSettings
) -> dict[str, Any]:
    """What to add to the `existing` mappings, by dotted path. A conflict is refused."""
    what = f"index {settings.index!r}"
    mapped = dict(_by_path(existing))
    id_kind = {settings.id_field: "keyword"} if settings.id_field else {}
    missing = {}
    for path, kind in {**id_kind, **kinds, **_NOTES}.items():
        if path not in mapped:
            missing[path] = _mapping(path, kind, settings)
        elif (stored := mapped[path].get("type", "object")) not in _TYPES_THAT_HOLD[kind]:
            raise kind_conflict(what, path, stored, kind)
        elif "language" in settings.model_fields_set and stored == "text":
            analyzer = mapped[path].get("analyzer", "standard")
            if analyzer != settings.language:
                raise kind_conflict(what, path, f"{analyzer} text", f"{settings.language} text")
    return missing


def _mapping(path: str, kind: str, settings: OpenSearchSettings) -> Mapping[str, Any]:
    is_searched = path not in _NOTES and any(
        fnmatchcase(path, field.partition("^")[0]) for field in settings.search_fields
    )
    if kind == "text" or (kind == "keyword" and is_searched):
        # Nobody filters on a whole body of text, and an exact copy would double the index.
        return {"type": "text", "analyzer": settings.language, **({} if path == "text" else _EXACT)}
    return _MAPPINGS[kind]


def _by_path(mappings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, mapping in mappings.get("properties", {}).items():
        yield prefix + name, mapping
        yield from _by_path(mapping, f"{prefix}{name}.")
