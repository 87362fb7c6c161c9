"""What `check` reads from OpenSearch."""

from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

import msgspec

from search_broker.plugin import (
    RESERVED,
    BackendError,
    Diagnostician,
    Finding,
    Inventory,
    Stored,
    decode,
    empty,
    suggest,
    unusable,
    value_at,
)
from search_broker_adapters.analysis import OUTDATED
from search_broker_adapters.opensearch.analyzers import STOP_SUBFIELD, can_analyse
from search_broker_adapters.opensearch.client import MissingIndex, connect
from search_broker_adapters.opensearch.dialects import Dialect
from search_broker_adapters.opensearch.schema import OBJECTS, TEXTS, Json, Schema, learn_schema
from search_broker_adapters.opensearch.settings import OpenSearchSettings
from search_broker_adapters.opensearch.vectors import knn_fields, only_vector, vector_paths

_JSON = msgspec.json.Decoder(Json)


class OpenSearchDiagnostician(Diagnostician):
    def __init__(self, settings: OpenSearchSettings, dialect: Dialect) -> None:
        self._settings, self._dialect = settings, dialect
        self._client = connect(settings)
        self._vector_path = next(knn_fields(settings.query), None)
        self._vector_fields: Json = {}

    async def inspect(self) -> Inventory:
        what = f"index {self._settings.index!r}"
        try:
            schema = await learn_schema(self._client, self._settings.index)
            count = await self._count({"match_all": {}})
        except MissingIndex:
            return unusable("index", f"there is no {what}", await self._other_indices())
        if not count:
            return empty("index", what)
        if self._settings.is_knn and (mistake := self._find_vector(schema)):
            return mistake
        if self._vector_path:
            return await self._inspect_vectors(self._vector_path, schema, count)
        findings = [] if self._settings.query else await self._search_fields(schema)
        is_older = any(layout.has_older_analysis for layout in schema.layouts)
        if is_older and can_analyse(self._settings.language):
            fix = "Add a backend with a new `index`, and fill it with `search-broker sync --from`."
            findings.append(Finding("warning", "index", f"{what} {OUTDATED}", fix))
        return Inventory(count=count, findings=findings)

    async def sample(self, limit: int, having: str | None = None) -> list[Stored]:
        query = _exists(having) if having else {"match_all": {}}
        # The first documents written are often unlike the rest.
        shuffled = {"query": query, "random_score": {"seed": 1, "field": "_seq_no"}}
        return await self._search({"function_score": shuffled}, limit)

    async def find(self, path: str | None, values: Sequence[str], limit: int) -> list[Stored]:
        if path is None:
            return await self._search({"ids": {"values": values}}, limit)
        # A phrase finds a value in text, keyword and numeric fields alike.
        phrase = {"type": "phrase", "fields": [path, f"{path}.keyword"], "lenient": True}
        phrases = [{"multi_match": {"query": value, **phrase}} for value in values]
        return await self._search({"bool": {"should": phrases}}, limit)

    async def aclose(self) -> None:
        await self._client.close()

    async def _other_indices(self) -> str:
        with suppress(BackendError):  # A key that may search need not be allowed to list.
            indices = decode(await self._client.indices.get_alias(), _JSON)
            names = {*indices, *(alias for entry in indices.values() for alias in entry["aliases"])}
            visible = sorted(name for name in names if not name.startswith("."))
            return suggest(self._settings.index, visible, "Indices")
        return "Correct `index`, or run `search-broker index`."

    def _find_vector(self, schema: Schema) -> Inventory | None:
        paths, named = vector_paths(schema, self._dialect), self._settings.vector_field
        fix = f"Set `vector_field`. {suggest(named or '', paths, 'Its vectors')}"
        try:
            self._vector_path = named or only_vector(paths, self._settings.index, self._dialect)
        except BackendError as error:
            fix = fix if paths else "Correct `index` or `type`, or remove `embedder`."
            return unusable("vector_field", error.reason.partition(": ")[0], fix)
        if self._vector_path in paths:
            return None
        return unusable("vector_field", f"the index has no searchable vector {named!r}", fix)

    async def _inspect_vectors(self, path: str, schema: Schema, count: int) -> Inventory:
        types = _searchable(schema)
        if path not in types:
            vectors = [name for name, type in types.items() if "vector" in type]
            fix = suggest(path, vectors, "Its vectors")
            return unusable("query", f"the index has no vector field {path!r}", fix)
        if types[path] == "dense_vector":  # From 9.2, Elasticsearch leaves these out of `_source`.
            self._vector_fields = {"fields": [path], "_source": True}
        vector = next((stored.vector for stored in await self.sample(1, having=path)), None)
        return Inventory(count=count, dimensions=len(vector) if vector else None)

    async def _search_fields(self, schema: Schema) -> list[Finding]:
        types = _searchable(schema)
        texts = [
            path for path, type in types.items() if type in TEXTS and STOP_SUBFIELD not in path
        ]
        patterns = [field.partition("^")[0] for field in self._settings.stored_search_fields()]
        unknown = [p for p in patterns if not any(fnmatchcase(path, p) for path in types)]
        unused = [p for p in patterns if p not in unknown and not await self._count(_exists(p))]
        finds_nothing = len(unknown) + len(unused) == len(patterns)
        is_default = "search_fields" not in self._settings.model_fields_set
        findings = [
            Finding(
                "problem",
                "search_fields",
                f"{path!r} is a semantic_text field, which a keyword query does not search",
                f'Set `query: {{match: {{{path}: "{{query}}"}}}}`.',
            )
            for path in patterns
            if types.get(path) == "semantic_text"
        ]
        for pattern in unknown + unused:
            if is_default and pattern.rpartition(".")[2] == "title" and not finds_nothing:
                continue  # Many documents have none, and nobody said that these do.
            is_wrong = finds_nothing or (pattern in unknown and not is_default)
            flaw = "is not a searchable field" if pattern in unknown else "is in no document"
            others = [path for path in texts if path != pattern]
            fix = f"Set `search_fields`. {suggest(pattern, others, 'Its text fields')}"
            message = f"{pattern!r} {flaw} of index {self._settings.index!r}"
            findings.append(
                Finding("problem" if is_wrong else "warning", "search_fields", message, fix)
            )
        return findings

    async def _count(self, query: Json) -> int:
        reply = await self._client.count(index=self._settings.index, body={"query": query})
        return int(decode(reply, _JSON)["count"])

    async def _search(self, query: Json, limit: int) -> list[Stored]:
        body = {"query": query, "size": limit, "track_total_hits": False} | self._vector_fields
        reply = decode(await self._client.search(index=self._settings.index, body=body), _JSON)
        return list(map(self._stored, reply["hits"]["hits"]))

    def _stored(self, hit: Json) -> Stored:
        source, path = hit.get("_source"), self._vector_path
        vector = path and (value_at(source, path) or hit.get("fields", {}).get(path))
        return Stored(hit["_id"], fields=source, vector=vector if type(vector) is list else None)


def _exists(path: str) -> Json:
    return {"exists": {"field": path}}


def _searchable(schema: Schema) -> dict[str, str]:
    """Each indexed field's type, by path."""
    return {
        view.path: view.type
        for layout in schema.layouts
        for field in layout.fields.values()
        for view in (field, *field.subfields)
        if view.index and view.type not in OBJECTS and not view.path.startswith(RESERVED)
    }
