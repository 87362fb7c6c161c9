"""The comparisons that LlamaIndex and Haystack spell alike, in the broker's syntax."""

import re
from typing import Any

from search_broker.model.errors import InvalidQuery
from search_broker.model.filters import instant

_OPERATORS = {
    "==": "$eq",
    "!=": "$ne",
    ">": "$gt",
    ">=": "$gte",
    "<": "$lt",
    "<=": "$lte",
    "in": "$in",
    "nin": "$nin",
    "not in": "$nin",
}
_BARE_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def comparison(field: str, operator: object, value: Any) -> dict[str, Any]:
    if not isinstance(operator, str) or operator not in _OPERATORS:
        raise InvalidQuery(f"filters: the broker has no equivalent of {operator!r:.40}")
    operand = [*map(_literal, value)] if isinstance(value, list) else _literal(value)
    return {field: {_OPERATORS[operator]: operand}}


def _literal(value: Any) -> Any:
    """To the frameworks a bare date is its first instant. To the broker it is the whole day."""
    is_day = isinstance(value, str) and _BARE_DATE.fullmatch(value) and instant(value)
    return f"{value}T00:00:00Z" if is_day else value
