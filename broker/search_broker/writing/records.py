"""From a caller's documents to records: checked, stamped with their scope, and given a key."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, TypeVar
from uuid import UUID

from search_broker.model.errors import InvalidQuery
from search_broker.model.filter_syntax import Scope
from search_broker.model.filters import Value, elements
from search_broker.model.keys import OWNER_LENGTH, owner_of, spelling, split_key
from search_broker.model.kinds import WHOLE_NUMBERS
from search_broker.model.paths import put_at, value_at
from search_broker.model.writing import CONTEXT_FIELDS, RESERVED, FieldKind, Record

T = TypeVar("T")

LONGEST_KEY = 512
"""In bytes. It is OpenSearch's limit, and holds everywhere so that any index can move there."""
DEEPEST = 16
ENGINES_NAMES = {"_id", "_index", "_source", "_routing", "_version", "_seq_no"}
"""OpenSearch keeps these for itself."""

_EMBEDDED_NAMES = 4
"""A long list of aliases would crowd out the text."""

BATCH_RECORDS = 512
_BATCH_CHARACTERS = 2 << 20
_TYPES: Mapping[str, tuple[type, ...]] = {
    "integer": (int, float),
    "number": (int, float),
    "boolean": (bool,),
}


def stamp_for(scope: Scope, kinds: Mapping[str, FieldKind]) -> dict[str, Value]:
    """The one value of each field. Of a header's readings, it is the kind that is stored."""
    stamp = {}
    for field, values in require_single(scope).items():
        kind = kinds.get(field)
        fitting = [v for v in values if not kind or type(v) in _TYPES.get(kind, (str,))]
        if not fitting:
            raise InvalidQuery(
                f"scope: {field!r} is stored as {kind}, and {values[0]!r:.40} is not: "
                "a search in either form would miss the other's documents"
            )
        stamp[field] = fitting[0]
    return stamp


def require_single(scope: Scope) -> Scope:
    for field, values in scope.items():
        if len(set(map(spelling, values))) != 1:
            raise InvalidQuery(
                f"scope: a write has one value for {field!r}; to restrict it to any of several, "
                "pass them as `within`"
            )
    return scope


def records_of(
    documents: object, scope: Mapping[str, Value], required: Collection[str]
) -> list[Record]:
    if isinstance(documents, str | bytes | Mapping) or not isinstance(documents, Iterable):
        raise InvalidQuery(f"documents must be a list of dicts, not {type(documents).__name__}")
    records: dict[str, Record] = {}
    for position, document in enumerate(documents):
        try:
            if not isinstance(document, Mapping) or "id" not in document:
                raise InvalidQuery("is not a dict with an `id`")
            fields = storable({k: v for k, v in document.items() if k != "id"})
            record = record_of(id_text(document["id"]), fields, scope, required)
            if records.setdefault(record.id, record) is not record:
                raise InvalidQuery(f"has the id {document['id']!r:.60}, as an earlier one does")
        except InvalidQuery as error:
            raise InvalidQuery(f"documents[{position}] {error}") from None
    return list(records.values())


def record_of(
    id: str,
    fields: dict[str, Any],
    scope: Mapping[str, Value],
    required: Collection[str],
    chunk_of: tuple[str, int] | None = None,
    origin: str | None = None,
) -> Record:
    """`fields` are JSON values, and become the record's. An error's subject is the document."""
    longest = LONGEST_KEY - OWNER_LENGTH if scope else LONGEST_KEY
    if len(id.encode()) > longest:
        raise InvalidQuery(f"has an id that is longer than {longest} bytes")
    if split_key(id)[1]:
        raise InvalidQuery("has an id with a control character")
    for name in ("title", "text"):
        if not isinstance(fields.get(name), str | None):
            raise InvalidQuery(f"has a {name} that is not text")
    for field, value in scope.items():
        if values_of(fields, field) - {spelling(value)}:
            raise InvalidQuery(f"has another {field!r} than the scope's")
        put_at(fields, field, value)
    for field in required:
        if not values_of(fields, field) - {""}:
            raise InvalidQuery(
                f"lacks {field!r}, so no search could find it: give it one, or pass a scope"
            )
    return Record(
        id=id + owner_of(scope),
        fields=fields,
        digest="",
        chunk_of=chunk_of,
        origin=origin,
        scope_fields=tuple(sorted(scope)),
    )


def storable(fields: Mapping[Any, Any]) -> dict[str, Any]:
    """A checked copy of a caller's fields."""
    return _object(fields, "", 0)


def id_text(id: object) -> str:
    if isinstance(id, bool) or not isinstance(id, str | Integral | UUID) or not str(id).strip():
        raise InvalidQuery(f"has {id!r:.40} as its id, which must be text or a whole number")
    return _text(id if isinstance(id, str) else str(id), "id")


def values_of(fields: Mapping[str, Any], path: str) -> set[str]:
    return set(map(spelling, elements(value_at(fields, path))))


def content_of(record: Record) -> str:
    """What gets embedded. Only a chunk's headings count: a caller's field may share the name."""
    fields = record.fields
    context = context_of(fields) if record.chunk_of else fields.get("title") or ""
    return f"{context} {fields.get('text') or ''}".strip()


def context_of(chunk: Mapping[str, Any]) -> str:
    """What is embedded before a chunk's text."""
    title = chunk.get("title") or ""
    headings, names = (v if isinstance(v := chunk.get(k), list) else [] for k in CONTEXT_FIELDS)
    rest = [each for each in (*names[:_EMBEDDED_NAMES], *headings) if isinstance(each, str)]
    return " ".join(dict.fromkeys([title, *rest]))


def batches(
    items: Iterable[T], texts: Callable[[T], str], most: int = BATCH_RECORDS
) -> Iterator[list[T]]:
    batch: list[T] = []
    characters = 0
    for item in items:
        batch.append(item)
        characters += len(texts(item))
        if len(batch) == most or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _object(fields: Mapping[Any, Any], prefix: str, depth: int) -> dict[str, Any]:
    for name in fields:
        if not isinstance(name, str) or not all(map(str.strip, _text(name, "name").split("."))):
            raise InvalidQuery(f"has {name!r:.40} as a field's name")
        if not depth and name.partition(".")[0] in (RESERVED, *ENGINES_NAMES):
            raise InvalidQuery(f"has the field {name!r}, a name that is reserved")
    return {name: _json(value, prefix + name, depth + 1) for name, value in fields.items()}


def _json(value: Any, path: str, depth: int) -> Any:
    """A copy that every backend can store, and gives back as it is."""
    if depth > DEEPEST:
        raise InvalidQuery(f"is nested more than {DEEPEST} deep")
    if isinstance(value, str):
        return _text(value, path)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Mapping):
        return _object(value, f"{path}.", depth)
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
        return [_json(item, path, depth + 1) for item in value]
    if isinstance(value, date | UUID):
        return value.isoformat() if isinstance(value, date) else str(value)
    if isinstance(value, Integral):
        if int(value) in WHOLE_NUMBERS:
            return int(value)
    elif isinstance(value, Real | Decimal):
        if math.isfinite(value):
            return float(value)
    elif hasattr(value, "tolist"):
        return _json(value.tolist(), path, depth + 1)
    raise InvalidQuery(f"has a {type(value).__name__} in {path!r:.60} that cannot be stored")


def _text(text: str, where: str) -> str:
    try:
        return text.encode().decode()  # also makes plain text of a StrEnum
    except UnicodeEncodeError:
        raise InvalidQuery(f"has text in {where!r:.60} that is not valid Unicode") from None
