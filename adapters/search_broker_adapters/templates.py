"""JSON templates in which a placeholder stands for a whole, typed value.

Nothing is ever pasted into a string, so no query can break out of the place it was given.
"""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

_PLACEHOLDER = re.compile(r"\{+\s*(\w+)\s*\}+")

Values = Mapping[str, Any]


class Template:
    """`Template({"q": "{query}"}, {"query"}).render({"query": "a b"})` is `{"q": "a b"}`."""

    def __init__(self, source: Any, allowed: Collection[str]) -> None:
        """Raises ValueError, so that a settings model can use it as a validator."""
        self._allowed = allowed
        self.placeholders: set[str] = set()
        self.render = self._compile(source)

    def _compile(self, node: Any) -> Callable[[Values], Any]:
        if (name := self._placeholder(node)) is not None:
            self.placeholders.add(name)
            return lambda values: values[name]
        if isinstance(node, Mapping):
            members = {key: self._compile(value) for key, value in node.items()}
            # A placeholder with no value, such as {filter} on a plain search, takes its key along.
            return lambda values: {
                key: value
                for key, render in members.items()
                if (value := render(values)) is not None or node[key] is None
            }
        if isinstance(node, list | tuple):
            items = [self._compile(item) for item in node]
            return lambda values: [render(values) for render in items]
        return lambda values: node

    def _placeholder(self, node: Any) -> str | None:
        if isinstance(node, Mapping) and len(node) == 1:
            # YAML reads an unquoted {query} as a mapping with one key and no value.
            ((key, value),) = node.items()
            return str(key) if value is None and key in self._allowed else None
        if not isinstance(node, str):
            return None
        if whole := _PLACEHOLDER.fullmatch(node):
            if whole[1] not in self._allowed:
                known = ", ".join(f"{{{name}}}" for name in self._allowed)
                raise ValueError(f"{whole[0]} is not a placeholder; choose from {known}")
            return whole[1]
        for found in _PLACEHOLDER.finditer(node):
            if found[1] in self._allowed:
                raise ValueError(
                    f"{found[0]} must be a whole value: pasted into a longer string, "
                    "a user's text could be read as query syntax"
                )
        return None
