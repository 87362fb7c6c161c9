"""Putting a filter on a query of any shape, so that it applies before ranking."""

from collections.abc import Collection
from typing import Any

import msgspec

from search_broker.plugin import Unenforceable
from search_broker_adapters.opensearch.clauses import Clause, all_of

_NEAREST = ("knn", "neural")
_JOINS = ("nested", "has_child", "has_parent")
# These choose their own best few, or hide what they do.
_OPAQUE = ("wrapper", "template", "agentic", "semantic")
_INNER = {
    "bool": ("must", "should", "filter"),
    "boosting": ("positive",),
    "constant_score": ("filter",),
    "dis_max": ("queries",),
    "function_score": ("query",),
    "script_score": ("query",),
    "pinned": ("organic",),
    **dict.fromkeys(_JOINS, ("query",)),
}


def restricted(query: Clause, filter: Clause, embedded_texts: Collection[str]) -> Clause:
    if embedded_texts:
        query = with_explicit_knn(query, embedded_texts)
    if hybrid := query.get("hybrid"):  # The server takes it only at the top.
        queries = [restricted(each, filter, ()) for each in hybrid["queries"]]
        return {"hybrid": hybrid | {"queries": queries}}
    return {"bool": {"must": _pushed_down(query, filter), "filter": filter}}


def is_repeatable(query: Clause) -> bool:
    """Whether running the query again on a few documents is cheap, and scores them the same."""
    kinds = (*_NEAREST, *_OPAQUE, "neural_sparse", "hybrid", "random_score")
    text = msgspec.json.encode(query).decode()
    return not any(f'"{kind}":' in text for kind in kinds)


def with_explicit_knn(node: Any, embedded_texts: Collection[str]) -> Any:
    """A `match` on such a field seeks neighbours, but only `knn` takes a filter for them."""
    if isinstance(node, list):
        return [with_explicit_knn(item, embedded_texts) for item in node]
    for path, match in node.get("match", {}).items():
        if path in embedded_texts:
            options = match if isinstance(match, dict) else {"query": match}
            builder = {"text_embedding": {"model_text": options["query"]}}
            boost = {"boost": options["boost"]} if "boost" in options else {}
            return {"knn": {"field": path, "query_vector_builder": builder, **boost}}
    return node | {
        kind: body
        | {key: with_explicit_knn(body[key], embedded_texts) for key in _INNER[kind] if key in body}
        for kind, body in node.items()
        if kind in _INNER
    }


def _pushed_down(node: Any, filter: Clause) -> Any:
    """A search for neighbours picks its k before a filter around it is applied."""
    if isinstance(node, list):
        return [_pushed_down(item, filter) for item in node]
    return {kind: _clause_body(kind, body, filter) for kind, body in node.items()}


def _clause_body(kind: str, body: Any, filter: Clause) -> Any:
    if kind in _NEAREST:
        if isinstance(body.get("field"), str):  # Elasticsearch's spelling
            return _with_filter(body, filter)
        return {field: _with_filter(options, filter) for field, options in body.items()}
    if kind in _OPAQUE or (kind == "neural_sparse" and _is_approximate(body)):
        raise Unenforceable(f"`query` has a `{kind}` clause, which cannot be filtered first")
    if kind not in _INNER:
        return body
    inner = {key: _pushed_down(body[key], filter) for key in _INNER[kind] if key in body}
    pushed = body | inner
    if kind in _JOINS and pushed != body:
        raise Unenforceable(f"`query` seeks neighbours inside `{kind}`: move that clause out")
    return pushed


def _is_approximate(body: Clause) -> bool:
    return any("method_parameters" in options for options in body.values())


def _with_filter(options: Clause, filter: Clause) -> Clause:
    own = options.get("filter") or []
    return options | {"filter": all_of([*(own if isinstance(own, list) else [own]), filter])}
