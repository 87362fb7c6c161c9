"""What a collection's schema says about each field."""

import re
from fnmatch import fnmatchcase
from typing import Any

from msgspec import Struct, field

from search_broker.plugin import Unenforceable

# Any other name could be read as a function or a pattern. The first two are query syntax.
PLAIN_NAME = re.compile(r"(?!_query_$|_val_$)[^\W\d][\w.-]*")
_KIND = re.compile(r"\.(?:Trie)?(Str|UUID|Bool|Int|Long|Float|Double|Date)(?:Point)?Field$")
# Schemaless mode gives these types to new fields, whether or not they will hold lists.
_GUESSED = frozenset({"text_general", "booleans", "plongs", "pdoubles", "pdates"})


class Column(Struct, frozen=True):
    """Where a field's whole values can be compared."""

    name: str
    kind: str
    has_doc_values: bool
    max_chars: int | None = None
    """Where the values are cut, if this is a copy."""

    def may_be_cut(self, value: object) -> bool:
        return bool(self.max_chars and len(str(value).encode("utf-16-le")) >= 2 * self.max_chars)


class Schema(Struct, rename="camel"):
    fields: list[dict[str, Any]]
    field_types: list[dict[str, Any]]
    dynamic_fields: list[dict[str, Any]] = field(default_factory=list)
    copy_fields: list[dict[str, Any]] = field(default_factory=list)
    unique_key: str = "id"
    version: float = 1.0

    def guessed_lists(self) -> set[str]:
        return {f["name"] for f in self.fields if f["type"] in _GUESSED and "multiValued" not in f}

    def properties(self, name: str) -> dict[str, Any] | None:
        """The field's own, over those of its type. Solr lists the longest patterns first."""
        declared = (f for f in (*self.fields, *self.dynamic_fields) if fnmatchcase(name, f["name"]))
        if (own := next(declared, None)) is None:
            return None
        return next(type for type in self.field_types if type["name"] == own["type"]) | own

    def column(self, name: str) -> Column:
        """The field itself, or a string field that is copied from it alone."""
        if not PLAIN_NAME.fullmatch(name) or not (properties := self.properties(name)):
            raise Unenforceable(f"the schema has no field {name!r}: add it, or use `field_map`")
        if own := self._column(name):
            return own
        for copy in self.copy_fields:
            rules = [each for each in self.copy_fields if fnmatchcase(copy["dest"], each["dest"])]
            if copy["source"] == name and len(rules) == 1 and "TextField" in properties["class"]:
                column = self._column(copy["dest"], copy.get("maxChars"))
                if column and column.kind == "Str":
                    return column
        if _KIND.search(properties["class"]):
            raise Unenforceable(f"{name!r} is not filterable: set `indexed` or `docValues` on it")
        what = "analysed text" if "TextField" in properties["class"] else properties["class"]
        raise Unenforceable(f"{name!r} is {what}: make it a `string` field, or copy it to one")

    def _column(self, name: str, max_chars: int | None = None) -> Column | None:
        properties = self.properties(name)
        if not properties or not (kind := _KIND.search(properties["class"])):
            return None
        has_doc_values = properties.get("docValues", self.version >= 1.7)
        if not (has_doc_values or properties.get("indexed", True)):
            return None
        return Column(name, kind[1], has_doc_values, max_chars)
