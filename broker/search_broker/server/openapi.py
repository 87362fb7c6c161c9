"""The OpenAPI document, made from the types that requests and responses are read and written by."""

import json
from importlib.metadata import version
from typing import Any

import msgspec

from search_broker.model.results import SearchResponse, WriteResponse
from search_broker.search.checks import MAX_FACETS
from search_broker.server import events
from search_broker.server.arguments import JSON_PARAMETERS, NAMES_OR_JSON, Search, max_facet_limit
from search_broker.server.documents import Delete, Get, GetResponse, Upsert
from search_broker.server.problems import MEDIA_TYPE, Problem
from search_broker.server.setup import Setup
from search_broker.settings.server import ServerSettings

_PROBLEMS = {
    "400": "An argument or a header cannot be used. `detail` names it.",
    "401": "The key is missing or wrong.",
    "408": "The body came too slowly.",
    "413": "The body is too large.",
    "502": "No backend answered, or a required one did not.",
    "503": "Too many requests at once. Try again after `Retry-After`.",
    "504": "The same as 502, where the backends ran out of time.",
}
_WRITE_PROBLEMS = _PROBLEMS | {
    "400": "An argument, a document or a header cannot be used, and nothing was written.",
    "403": "The key may only search.",
    "502": "The write did not reach every backend. Repeating it is harmless, and finishes it.",
}
_EVENTS = {
    "type": "string",
    "description": "If `Accept` names this type: an event each time that a backend lands, whose "
    "data is a `SearchResponse`. The last has `is_final`, or is an `error` event with a `Problem`.",
}
_REFERENCE = "#/components/schemas/{name}"


def document(settings: ServerSettings) -> dict[str, Any]:
    writes = [Upsert, Delete] if settings.write_keys else []
    types: list[Any] = [Search, SearchResponse, Get, GetResponse, Problem, Setup]
    types += [*writes, WriteResponse] if writes else []
    references, schemas = msgspec.json.schema_components(types, ref_template=_REFERENCE)
    schema_of = dict(zip(types, references, strict=True))
    for type in (Get, *writes):
        properties = schemas[type.__name__]["properties"]
        properties["documents" if type is Upsert else "ids"]["maxItems"] = settings.max_documents
    arguments = schemas["Search"]["properties"]
    arguments["query"]["maxLength"] = settings.max_query_length
    arguments["limit"]["maximum"] = settings.max_limit
    facet_limit = arguments["facet_limit"]
    facet_limit["maximum"] = min(facet_limit["maximum"], max_facet_limit(settings))
    arguments["facets"]["maxItems"] = MAX_FACETS
    for schema in schemas.values():
        for each in schema["properties"].values():
            # Generators take a property that has a default for one that is always there.
            if (default := each.pop("default", None)) is not None and "description" in each:
                each["description"] += f" By default, {json.dumps(default)}."
    scope = [
        {"name": each.header, "in": "header", "required": True, "schema": {"type": "string"}}
        | {"description": "Values, separated by commas." if each.list else "One value."}
        for each in settings.scope_headers.values()
    ]

    def operation(
        name: str, answer: str, response: Any, parameters: list[Any], body: Any = None
    ) -> dict[str, Any]:
        problems = {
            status: {"description": description, **_content(schema_of[Problem], MEDIA_TYPE)}
            for status, description in (_WRITE_PROBLEMS if body in writes else _PROBLEMS).items()
        }
        found = {"description": answer, **_content(schema_of[response])}
        if response is SearchResponse:
            found["content"][events.MEDIA_TYPE] = {"schema": _EVENTS}
        return {
            "operationId": name,
            "security": [{"key": []}] if settings.api_keys or body in writes else [],
            "parameters": parameters,
            **({"requestBody": {"required": True, **_content(schema_of[body])}} if body else {}),
            "responses": {"200": found, **problems},
        }

    hits = "The hits. If `degraded` is true, some may be missing."
    done = "Every backend has the change."
    in_url = [_parameter(name, schema) for name, schema in arguments.items()]
    return {
        "openapi": "3.1.0",
        "info": {"title": "search-broker", "version": version("search-broker")},
        "paths": {
            "/v1/search": {
                "post": operation("search", hits, SearchResponse, scope, Search),
                "get": operation("searchByUrl", hits, SearchResponse, in_url + scope),
            },
            "/v1/get": {
                "post": operation("getDocuments", "Those that exist.", GetResponse, scope, Get)
            },
            **{
                f"/v1/{name}": {
                    "post": operation(f"{name}Documents", done, WriteResponse, scope, body)
                }
                for body in writes
                for name in [body.__name__.lower()]
            },
            "/v1/setup": {"get": operation("setup", "What a search does by default.", Setup, [])},
            "/healthz": _probe({"200": "The process is alive."}),
            "/readyz": _probe({"200": "It takes requests.", "503": "It is shutting down."}),
            "/metrics": _probe({"200": "Prometheus metrics."}),
        },
        "components": {
            "schemas": schemas,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _parameter(name: str, schema: dict[str, Any]) -> dict[str, Any]:
    # A URL cannot say null: the parameter is left out instead.
    if "anyOf" in schema:
        schema = schema | {
            "anyOf": [choice for choice in schema["anyOf"] if choice != {"type": "null"}]
        }
    if name in NAMES_OR_JSON:
        schema = schema | {"description": f"{schema['description']} Or names, joined by commas."}
    return {
        "name": "q" if name == "query" else name,
        "in": "query",
        "required": name == "query",
        **(_content(schema) if name in JSON_PARAMETERS else {"schema": schema}),
    }


def _content(schema: Any, media_type: str = "application/json") -> dict[str, Any]:
    return {"content": {media_type: {"schema": schema}}}


def _probe(answers: dict[str, str]) -> dict[str, Any]:
    return {"get": {"responses": {code: {"description": text} for code, text in answers.items()}}}
