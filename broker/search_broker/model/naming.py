"""How the field names that callers use relate to the paths that one backend stores."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from search_broker.model.filters import (
    And,
    Exists,
    Filter,
    Not,
    OneOf,
    Or,
    Test,
    elements,
    map_tests,
)
from search_broker.model.paths import covers, pop_at, put_at, value_at

PARENT = "parent"
# LlamaIndex stores a missing parent as this text.
_NO_PARENT = "None"


class Naming(msgspec.Struct, frozen=True, kw_only=True):
    field_map: Mapping[str, str] = {}
    """From a caller's name to the stored path."""
    metadata: str | None = None
    """The stored object that holds every other field, if they are not at the top. A key of it
    whose name is taken, such as `text`, stays inside it."""
    reserved: tuple[str, ...] = ()
    """Names that mean the framework's own fields at the top, and so are taken too."""
    alias: str | None = None
    """What the framework's other stores call that object, if this one has none. Callers may put
    it before a name all the same."""
    hidden: tuple[str, ...] = ()
    """Stored paths of a framework's own bookkeeping, which hits leave out."""
    packed: str | None = None
    """A stored field that holds an object as JSON text. It can be read but not filtered."""
    id_path: str | None = None
    """The stored path of the shared id, if it is not the engine's own."""
    parent_path: str | None = None
    """The stored path that serves as `parent` for documents with no `parent` of their own.
    An adapter that sets it passes filters through `with_parents`."""

    def with_map(self, field_map: Mapping[str, str]) -> "Naming":
        """This naming, with a user's `field_map` on top."""
        parent_path = None if PARENT in field_map else self.parent_path
        return replace(self, field_map={**self.field_map, **field_map}, parent_path=parent_path)

    def stored(self, name: str) -> str:
        """The stored path for a caller's name."""
        if name in self.field_map:
            return self.field_map[name]
        for mapped, path in self.field_map.items():
            if covers(mapped, name):
                return path + name[len(mapped) :]
        if self.metadata and not covers(self.metadata, name) and name not in self.reserved:
            return f"{self.metadata}.{name}"
        return name.removeprefix(f"{self.alias}.") if self.alias else name

    def stored_id(self, name: str | None) -> str | None:
        """The stored path of the shared id, given the field that the settings name, if any.

        They may name a mapped field as it is stored, such as `id_hash: page_content`.
        """
        if name is None:
            return self.id_path
        is_stored = name not in self.field_map and name in self.field_map.values()
        return name if is_stored else self.stored(name)

    def public(self, path: str) -> str:
        """The caller's name for a stored path."""
        for name, mapped in self.field_map.items():
            if covers(mapped, path):
                return name + path[len(mapped) :]
        name = path.removeprefix(f"{self.metadata}.") if self.metadata else path
        return name if self.stored(name) == path else path

    def is_packed(self, path: str) -> bool:
        return self.packed is not None and covers(self.packed, path)

    def stand_in(self, path: str) -> str | None:
        """The stored path to read for a document that has nothing at this one."""
        return self.parent_path if self.parent_path and path == self.stored(PARENT) else None

    def with_parents(self, filter: Filter) -> Filter:
        """A filter in stored paths, made to test the `parent` that hits show."""
        return map_tests(filter, self._with_parent) if self.parent_path else filter

    def _with_parent(self, test: Test) -> Filter:
        if not (path := self.stand_in(test.field)):
            return test
        unusable = Or((Exists(test.field), OneOf(path, (_NO_PARENT,))))
        return Or((test, And((replace(test, field=path), Not(unusable)))))

    def rename(self, document: dict[str, Any]) -> dict[str, Any]:
        """A stored document under the caller's names. It is changed in place."""
        if self.packed in document:
            document[self.packed] = unpack(document[self.packed])
        values = {name: value_at(document, path) for name, path in self.field_map.items()}
        if self.parent_path:
            own = value_at(document, self.stored(PARENT))
            values[PARENT] = parent_of(own, value_at(document, self.parent_path))
        # A stored field with a mapped name goes too: a filter on that name would not test it.
        for path in (*self.field_map.values(), *self.hidden, *self.field_map):
            pop_at(document, path)
        if self.metadata and isinstance(document.get(self.metadata), dict | None):
            for key, value in (document.pop(self.metadata, None) or {}).items():
                if key in self.field_map or key in self.reserved or key == self.metadata:
                    document.setdefault(self.metadata, {})[key] = value
                else:
                    document[key] = value
        for name, value in values.items():
            if value is not None:
                put_at(document, name, value)
        return document


def parent_of(own: Any, stand_in: Any) -> Any:
    has_own = next(elements(own), None) is not None
    return own if has_own or stand_in == _NO_PARENT else stand_in


def unpack(text: Any) -> Any:
    """What a packed field holds, or None. Python wrote it, so it may have NaN in it."""
    try:
        return json.loads(text)
    except (TypeError, ValueError):
        return None
