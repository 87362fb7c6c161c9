"""How the field names that callers use relate to the paths that one backend stores."""

from collections.abc import Mapping
from typing import Any

import msgspec

from search_broker.model.paths import covers, pop_at, put_at, value_at


class Naming(msgspec.Struct, frozen=True, kw_only=True):
    field_map: Mapping[str, str] = {}
    """From a caller's name to the stored path."""
    metadata: str | None = None
    """The stored object that holds every other field, if they are not at the top."""
    hidden: tuple[str, ...] = ()
    """Stored paths of a framework's own bookkeeping, which hits leave out."""
    packed: str | None = None
    """A stored field that holds an object as JSON text. It can be read but not filtered."""
    id_path: str | None = None
    """The stored path of the shared id, if it is not the engine's own."""

    def with_map(self, field_map: Mapping[str, str]) -> "Naming":
        """This naming, with a user's `field_map` on top."""
        return msgspec.structs.replace(self, field_map={**self.field_map, **field_map})

    def stored(self, name: str) -> str:
        """The stored path for a caller's name."""
        if name in self.field_map:
            return self.field_map[name]
        for mapped, path in self.field_map.items():
            if covers(mapped, name):
                return path + name[len(mapped) :]
        if (
            self.metadata
            and not covers(self.metadata, name)
            and name not in self.field_map.values()
        ):
            return f"{self.metadata}.{name}"
        return name

    def public(self, path: str) -> str:
        """The caller's name for a stored path."""
        for name, mapped in self.field_map.items():
            if covers(mapped, path):
                return name + path[len(mapped) :]
        return path.removeprefix(f"{self.metadata}.") if self.metadata else path

    def is_packed(self, path: str) -> bool:
        return self.packed is not None and covers(self.packed, path)

    def rename(self, document: dict[str, Any]) -> dict[str, Any]:
        """A stored document under the caller's names. The one given is used up."""
        if self.packed and isinstance(text := document.get(self.packed), str):
            document[self.packed] = msgspec.json.decode(text)
        values = {name: value_at(document, path) for name, path in self.field_map.items()}
        # A stored field with a mapped name goes too: a filter on that name would not test it.
        for path in (*self.field_map.values(), *self.hidden, *self.field_map):
            pop_at(document, path)
        if self.metadata and isinstance(document.get(self.metadata), dict):
            metadata = document.pop(self.metadata)
            document |= {key: value for key, value in metadata.items() if key not in values}
        for name, value in values.items():
            if value is not None:
                put_at(document, name, value)
        return document
