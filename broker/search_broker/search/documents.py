"""Reading the documents that one backend stores.

Fields usually arrive as undecoded JSON, and only the hits that are returned get decoded.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from search_broker.model.contracts import Candidate
from search_broker.model.paths import covers, pick, value_at
from search_broker.model.writing import RESERVED

# What LangChain, LlamaIndex and Haystack call their vectors. Other names are learnt on sight.
_USUAL_VECTORS = ("embedding", "vector_field")
_MAX_VECTOR_PATHS = 32
_VECTOR_NAME = re.compile(r"vector|embed", re.IGNORECASE)
_SHORTEST_UNNAMED_VECTOR = 32


class Documents:
    """Knows which stored fields a search needs, and turns them into a hit's `fields`."""

    def __init__(self, id_field: str | None) -> None:
        self._id_field = id_field
        self.vector_paths: tuple[str, ...] = _USUAL_VECTORS

    def paths_to_load(self, wanted: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if wanted is None or self._id_field is None or self._id_field in wanted:
            return wanted
        return (*wanted, self._id_field)

    def paths_to_omit(self, wanted: tuple[str, ...] | None) -> tuple[str, ...]:
        if wanted is None:
            return self.vector_paths
        return tuple(path for path in self.vector_paths if path not in wanted)

    def fields(self, stored: Any, wanted: tuple[str, ...] | None) -> dict[str, Any]:
        """A fresh dict, which the caller may change without harm to a cache or a plug-in."""
        document = _decode(stored)
        document.pop(RESERVED, None)
        if wanted is not None:
            document = pick(document, wanted)
        self._drop_vectors(document, "", wanted or ())
        return document

    def has_content(self, fields: dict[str, Any]) -> bool:
        """Whether the fields hold anything besides the id."""
        if len(fields) != 1:
            return bool(fields)
        return fields != pick(fields, (self._id_field,) if self._id_field else ("id", "_id"))

    def _drop_vectors(self, document: dict[str, Any], prefix: str, wanted: tuple[str, ...]) -> None:
        for key, value in list(document.items()):
            if type(value) is dict:
                self._drop_vectors(value, f"{prefix}{key}.", wanted)
            elif type(value) is list and value and (path := prefix + key) not in wanted:
                if _is_vector(path, value):
                    del document[key]
                    self._remember_vector(path)
                elif type(value[0]) is dict:
                    for item in value:
                        if type(item) is dict:
                            self._drop_vectors(item, path + ".", wanted)

    def _remember_vector(self, path: str) -> None:
        known = self.vector_paths
        if len(known) < _MAX_VECTOR_PATHS and not any(covers(outer, path) for outer in known):
            self.vector_paths = (*known, path)


def _is_vector(path: str, values: list[Any]) -> bool:
    """Mappings cannot tell a vector from a list of prices. Its name or its numbers can."""
    if type(values[0]) not in (float, int) or not set(map(type, values)) <= {float, int}:
        return False
    if _VECTOR_NAME.search(path):
        return True
    # Embeddings are long and centred on zero, with next to no component far from it.
    return len(values) >= _SHORTEST_UNNAMED_VECTOR and -1 <= min(values) < 0 < max(values) <= 1


def _decode(stored: Any) -> dict[str, Any]:
    if isinstance(stored, msgspec.Raw):
        document = msgspec.json.decode(stored) if stored else None
    else:
        document = msgspec.to_builtins(stored, str_keys=True, enc_hook=_plain)
    return document if isinstance(document, dict) else {}


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return dict(value) if hasattr(value, "keys") else str(value)


def field_reader(path: str) -> Callable[[Sequence[Candidate]], list[Any]]:
    """A function that reads one field of each candidate, skipping over the others."""
    outer = {f"outer{dot}": path[:dot] for dot, char in enumerate(path) if char == "."}
    keys = {"whole": path, **outer}
    shape = msgspec.defstruct("Keys", [(slot, Any, None) for slot in keys], rename=keys, gc=False)
    decode = msgspec.json.Decoder(shape | None).decode

    def look_inside(found: Any) -> Any:
        return value_at({key: getattr(found, slot) for slot, key in outer.items()}, path)

    def read(candidates: Sequence[Candidate]) -> list[Any]:
        values = []
        for candidate in candidates:
            stored = candidate.fields
            if type(stored) is not msgspec.Raw:
                values.append(value_at(stored, path))
            elif stored and (found := decode(stored)):
                values.append(look_inside(found) if found.whole is None else found.whole)
            else:
                values.append(None)
        return values

    return read
