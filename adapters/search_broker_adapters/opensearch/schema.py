"""How the server has mapped each field.

`await learn_schema(client, index)` asks it. `filters.translate(filter, schema)` then gives a
filter's query, or raises `Unenforceable` with what to change.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

import msgspec
from opensearchpy import AsyncOpenSearch

from search_broker.plugin import StatusError, decode, outer_paths
from search_broker.plugin.remote_store import is_ours
from search_broker_adapters.opensearch.analyzers import analysed_language
from search_broker_adapters.opensearch.client import missing_index
from search_broker_adapters.translations import Translations

Json = dict[str, Any]

OBJECTS = ("object", "nested")
TEXTS = ("text", "match_only_text", "search_as_you_type")

_DYNAMIC_IGNORE_ABOVE = 256
_JSON = msgspec.json.Decoder(Json)


class Field(msgspec.Struct):
    """One entry of a mapping. The options have the server's names."""

    path: str
    type: str = "object"
    index: bool = True
    doc_values: bool = True
    enabled: bool = True
    dynamic: bool | str = True
    ignore_above: float = math.inf
    ignore_malformed: bool = False
    coerce: bool = True
    normalizer: str | None = None
    null_value: Any = None
    format: str = "strict_date_optional_time"
    scaling_factor: float = 1
    index_options: Any = None
    """A word on text, and an object on vectors."""
    search_analyzer: str | None = None
    copy_to: list[str] = []
    subfields: list["Field"] = []
    options: Json = {}
    """The whole entry, for what only one type of field has."""

    @property
    def is_text(self) -> bool:
        return self.type in TEXTS or self.type == "keyword"

    def views(self) -> list["Field"]:
        """Each way in which the field's own values, and no others, can be searched."""
        return [view for view in (self, *self.subfields) if view.index and view.null_value is None]

    def keyword(self) -> "Field | None":
        """The view that keeps text as it was written, up to its `ignore_above`."""
        exact = [view for view in self.views() if view.type == "keyword" and not view.normalizer]
        return max(exact, key=lambda view: view.ignore_above, default=None)


class Layout:
    """One mapping, and the indices that share it."""

    def __init__(self, indices: list[str], mappings: Json, is_guessed: bool) -> None:
        self.indices = indices
        self.is_guessed = is_guessed
        """Only the types are known, not options such as a normalizer."""
        # Our writer turns dynamic mapping off, but maps every field that it writes.
        dynamic = is_ours(mappings.get("_meta")) or mappings.get("dynamic", True)
        self.has_older_analysis = is_ours(mappings.get("_meta")) and not analysed_language(mappings)
        self._root = Field("", dynamic=dynamic)
        self._source = mappings.get("_source", {})
        self.fields = {field.path: field for field in _fields(mappings, "", self._root.dynamic)}
        self.fields |= {path: Field(path, "runtime") for path in mappings.get("runtime", ())}
        self.copy_targets = {path for field in self.fields.values() for path in field.copy_to}

    def ancestors(self, path: str) -> list[Field]:
        """What is mapped around a path, outermost first."""
        return [self._root, *(self.fields[p] for p in outer_paths(path) if p in self.fields)]

    def is_nested(self, path: str) -> bool:
        return any(outer.type == "nested" for outer in self.ancestors(path))

    def is_in_source(self, path: str) -> bool:
        def is_listed(patterns: list[str]) -> bool:
            return any(fnmatchcase(path, p) or fnmatchcase(path, f"{p}.*") for p in patterns)

        return (
            self._source.get("enabled", True)
            and is_listed(self._source.get("includes") or ["*"])
            and not is_listed(self._source.get("excludes", []))
        )


class Schema:
    """The mappings of all the indices that one name stands for."""

    def __init__(self, mappings: Mapping[str, Json], is_guessed: bool = False) -> None:
        alike = defaultdict(list)
        for index, mapping in mappings.items():
            alike[msgspec.json.encode(mapping)].append(index)
        self.indices = list(mappings)
        self.layouts = [Layout(names, mappings[names[0]], is_guessed) for names in alike.values()]
        self.possible = lru_cache(maxsize=8)(self._possible)
        self.exact_keyword = lru_cache(maxsize=64)(self._exact_keyword)
        self.translations: Translations[Any] = Translations()
        self.embedded_texts = {
            field.path
            for layout in self.layouts
            for field in layout.fields.values()
            if field.options.get("model_settings", {}).get("task_type") == "text_embedding"
        }
        """Elasticsearch's dense `semantic_text` fields, on which `match` seeks neighbours."""

    def _possible(self, paths: tuple[str, ...]) -> tuple[str, ...]:
        """The paths that are mapped, or could be in a document without being mapped."""
        return tuple(
            path
            for path in paths
            if any(
                path in layout.fields
                or layout.is_guessed
                or any(
                    not (o.enabled and o.dynamic in (True, "true", "strict"))
                    for o in layout.ancestors(path)
                )
                for layout in self.layouts
            )
        )

    def _exact_keyword(self, path: str) -> str | None:
        """The field, such as `doc_id.keyword`, with this path's text as doc values in every index.

        Values longer than its `ignore_above` have none.
        """
        found = set()
        for layout in self.layouts:
            field = layout.fields.get(path)
            keyword = field.keyword() if field else None
            if (
                not (keyword and keyword.doc_values)
                or layout.is_guessed
                or path in layout.copy_targets
                or layout.is_nested(path)
            ):
                return None
            found.add(keyword.path)
        return found.pop() if len(found) == 1 else None


async def learn_schema(client: AsyncOpenSearch, index: str) -> Schema:
    if ":" in index:  # `_mapping` does not reach other clusters.
        return await guess_schema(client, index)
    try:
        indices = decode(await client.indices.get_mapping(index=index), _JSON)
    except StatusError as error:
        if error.status not in (401, 403):
            raise
        return await guess_schema(client, index)
    if not indices:
        raise missing_index(index)
    return Schema({name: entry["mappings"] for name, entry in indices.items()})


async def guess_schema(client: AsyncOpenSearch, index: str) -> Schema:
    """`_field_caps` says less than `_mapping`, but needs only the right to read documents."""
    reply = await client.field_caps(index=index, fields="*", include_unmapped=True)
    if not (mappings := _guessed_mappings(decode(reply, _JSON))):
        raise missing_index(index)
    return Schema(mappings, is_guessed=True)


def _fields(mapping: Json, prefix: str, dynamic: bool | str) -> Iterator[Field]:
    for name, options in mapping.get("properties", {}).items():
        field = _field(prefix + name, {"dynamic": dynamic, **options})
        yield field
        yield from _fields(options, f"{field.path}.", field.dynamic)


def _field(path: str, options: Json) -> Field:
    field = msgspec.convert({**options, "path": path, "options": options}, Field, strict=False)
    field.subfields = [_field(f"{path}.{k}", sub) for k, sub in options.get("fields", {}).items()]
    return field


def _guessed_mappings(capabilities: Json) -> dict[str, Json]:
    flat: dict[str, Json] = {index: {} for index in capabilities["indices"]}
    for path, types in sorted(capabilities["fields"].items()):
        for type, facts in types.items():
            if type == "unmapped" or type.startswith("_"):
                continue
            outer, _, name = path.rpartition(".")
            options = {"type": type, "index": facts["searchable"] or type in OBJECTS}
            if type == "keyword":
                options.update(ignore_above=_DYNAMIC_IGNORE_ABOVE, doc_values=facts["aggregatable"])
            for index in facts.get("indices") or flat:
                parent = flat[index].get(outer)
                if parent and parent["type"] not in OBJECTS:
                    parent.setdefault("fields", {})[name] = dict(options)
                else:
                    flat[index][path] = dict(options)
    return {index: {"properties": properties} for index, properties in flat.items()}
