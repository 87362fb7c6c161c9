"""An index's name that depends on the scope, such as `products-{scope.tenant}`."""

import re
from collections.abc import Mapping

from search_broker.model.errors import InvalidQuery
from search_broker.model.filter_syntax import Scope
from search_broker.model.paths import is_path

_PLACEHOLDER = re.compile(r"\{scope\.([^{}\s]+)\}")
# No engine reads these as a pattern, a list, a path or a hidden index, or folds their case.
_VALUE = re.compile(r"[a-z0-9][a-z0-9_-]*")


class NameTemplate:
    """Its methods raise `ValueError`."""

    def __init__(self, text: str) -> None:
        parts = _PLACEHOLDER.split(text)
        self.fields, self._texts = parts[1::2], parts[::2]
        for stray in self._texts:
            if "{" in stray or "}" in stray:
                meant = re.search(r"\{\s*(?i:scope\W+)?(\w+(?:[.-]\w+)*)\s*\}", stray)
                spelling = f"{{scope.{meant[1] if meant else 'FIELD'}}}"
                raise ValueError(f"may have braces only around a scope's field: write {spelling}")
        if not all(map(is_path, self.fields)):
            raise ValueError("should have a field's name in each {scope.FIELD}")
        if not all(self._texts[1:-1]):
            raise ValueError("needs text between its fields, or two scopes could give one name")

    def shortest(self) -> str:
        return "a".join(self._texts)

    def filled(self, values: Mapping[str, str]) -> str:
        """A name can be read in only one way, since each value ends where the next text starts."""
        for field, after in zip(self.fields[:-1], self._texts[1:], strict=False):
            if (values[field] + after).index(after) < len(values[field]):
                raise ValueError(
                    f"could be another scope's too, since {after!r} ends the value of {field!r}"
                )
        ends = zip(self.fields, self._texts[1:], strict=True)
        return self._texts[0] + "".join(values[field] + after for field, after in ends)


def value_in_name(scope: Scope, field: str) -> str:
    """As in a header, 42 and "42" are one value."""
    if field not in scope:
        raise InvalidQuery(f"scope must include {field!r}")
    if len(texts := set(map(str, scope[field]))) != 1:
        raise InvalidQuery(f"scope must have exactly one value for {field!r}")
    if not _VALUE.fullmatch(text := texts.pop()) or float in map(type, scope[field]):
        raise InvalidQuery(f"scope: {field!r} must match {_VALUE.pattern}, not be {text!r:.60}")
    return text
