"""Strict mode, Qdrant Cloud's default: a filter needs a payload index that suits its value."""

from tests.support.qdrant_front.refusal import Refusal
from tests.support.qdrant_front.translate import CLAUSES, listed, present

ANY_TYPE = ("keyword", "integer", "float", "bool", "datetime", "uuid", "text", "geo")


def require_indexes(node, index_types):
    """Refuse the filter `node` unless `index_types`, by field name, can serve all of it."""
    match node := present(node):
        case {"key": key}:
            require_index(key, _suitable_types(node), index_types)
        case {"is_empty": {"key": key}} | {"is_null": {"key": key}}:
            require_index(key, ANY_TYPE, index_types)
        case _:
            children = [child for clause in CLAUSES for child in listed(node.get(clause))]
            for child in children + node.get("min_should", {}).get("conditions", []):
                require_indexes(child, index_types)


def require_index(key, suitable, index_types):
    if index_types.get(key) not in suitable:
        raise Refusal(
            400,
            f'Bad request: Index required but not found for "{key}" '
            f"of one of the following types: [{', '.join(suitable)}]",
        )


def _suitable_types(condition):
    match condition:
        case {"match": {"text": _} | {"text_any": _} | {"phrase": _}}:
            return ("text",)
        case {"match": test}:
            [values] = test.values()
            by_value = {str: ("keyword", "uuid"), int: ("integer",), bool: ("bool",)}
            return by_value[type(listed(values)[0])] if listed(values) else ANY_TYPE
        case {"range": bounds}:
            is_dated = any(isinstance(bound, str) for bound in bounds.values())
            return ("datetime",) if is_dated else ("integer", "float")
    return ANY_TYPE
