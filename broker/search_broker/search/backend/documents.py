"""Reading the documents that one backend stores.

Fields usually arrive as undecoded JSON, and only the hits that are returned get decoded.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypedDict

import msgspec

from search_broker.model.contracts import Candidate, Deferral
from search_broker.model.keys import split_key
from search_broker.model.naming import parent_of, unpack
from search_broker.model.paths import covers, outer_paths, pick, value_at, values_at
from search_broker.model.writing import RESERVED

if TYPE_CHECKING:
    from search_broker.settings.services import BackendSettings

# What LangChain, LlamaIndex and Haystack call their vectors. Other names are learnt on sight.
_USUAL_VECTORS = ("embedding", "vector_field")
_MAX_VECTOR_PATHS = 32
# `title_embedding` and `vector_v2` name vectors. `embedded_ids` and `vector_ids` do not.
_VECTOR_NAME = re.compile(r"(vector|embed(ding)?)s?(_?field|[._-]?[a-z]{0,4}\d+)?$", re.IGNORECASE)
_VECTOR_WORD = re.compile(r"vector|embedding", re.IGNORECASE)
_SHORTEST_UNNAMED_VECTOR = 32


class Documents:
    """Knows which stored fields a search needs, and turns them into a hit's `fields`."""

    def __init__(self, settings: BackendSettings) -> None:
        self.naming = naming = settings.naming()
        self.id_path = naming.stored_id(settings.id_field or settings.id_hash)
        self._id_names = ("id", "_id", naming.public(naming.stored(settings.id_field or "id")))
        self._renames = bool(
            naming.field_map or naming.metadata or naming.hidden or naming.parent_path
        )
        self._vector_paths: tuple[str, ...] = _USUAL_VECTORS
        returns = getattr(settings, "returns", None)
        self._returned = None if returns is None else [*returns, *map(naming.stored, returns), "id"]

    def can_verify(self, path: str) -> bool:
        returned = self._returned
        return returned is None or any(covers(outer, path) for outer in returned)

    def paths_to_load(
        self, wanted: tuple[str, ...] | None, group_by: str | None
    ) -> tuple[str, ...] | None:
        if wanted is None:
            return None
        paths = [self.naming.stored(name) for name in (*wanted, group_by) if name]
        if self.id_path:
            paths.append(self.id_path)
        paths += [other for path in paths if (other := self.naming.stand_in(path))]
        packed = self.naming.packed or ""
        return tuple(dict.fromkeys(packed if self.naming.is_packed(p) else p for p in paths))

    def deferral(self, group_by: str | None) -> Deferral:
        paths = (self.paths_to_load((), group_by) or ()) if group_by else ()
        return Deferral(self.id_path, tuple(path for path in paths if path != self.id_path))

    def paths_to_omit(self, loaded: tuple[str, ...] | None) -> tuple[str, ...]:
        if loaded is None:
            return self._vector_paths
        return tuple(path for path in self._vector_paths if path not in loaded)

    def read(self, candidates: Sequence[Candidate], path: str) -> list[Any]:
        """One stored field of each candidate."""
        packed = self.naming.packed
        if packed and covers(packed, path):
            texts = _column(candidates, packed)
            return [value_at({packed: unpack(text)}, path) for text in texts]
        values = _column(candidates, path)
        if stand_in := self.naming.stand_in(path):
            return list(map(parent_of, values, _column(candidates, stand_in)))
        return values

    def id_of(self, candidate: Candidate) -> Any:
        """Its own id, before any grouping or prefix."""
        shared = self.read([candidate], self.id_path)[0] if self.id_path else None
        return split_key(str(candidate.id))[0] if shared is None else shared

    def key_of(self, candidate: Candidate) -> str:
        """Its own id, with its owner."""
        return f"{self.id_of(candidate)}{split_key(str(candidate.id))[1]}"

    def fields(
        self, stored: Any, wanted: tuple[str, ...] | None, named: tuple[str, ...] | None = None
    ) -> dict[str, Any]:
        """A fresh dict, which the caller may change without harm to a cache or a plug-in.

        Vectors are left out, unless they are `wanted` or `named`.
        """
        document = _decode(stored)
        document.pop(RESERVED, None)
        self._drop_vectors(document, "", tuple(map(self.naming.stored, wanted or named or ())))
        if self._renames:
            document = self.naming.rename(document)
        return document if wanted is None else pick(document, wanted)

    def has_content(self, fields: dict[str, Any]) -> bool:
        """Whether the fields hold anything besides the id."""
        return len(fields) > 1 or fields != pick(fields, self._id_names)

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
        known = self._vector_paths
        if len(known) < _MAX_VECTOR_PATHS and not any(covers(outer, path) for outer in known):
            self._vector_paths = (*known, path)


def _is_vector(path: str, values: list[Any]) -> bool:
    """Mappings cannot tell a vector from a list of prices. Its name or its numbers can."""
    if type(values[0]) not in (float, int) or not set(map(type, values)) <= {float, int}:
        return False
    if _VECTOR_NAME.search(path):
        return True
    if len(values) >= _SHORTEST_UNNAMED_VECTOR and _VECTOR_WORD.search(path):
        return float in map(type, values) or min(values) < 0
    # Embeddings are long and centred on zero, with next to no component far from it.
    return len(values) >= _SHORTEST_UNNAMED_VECTOR and -1 <= min(values) < 0 < max(values) <= 1


def _decode(stored: Any) -> dict[str, Any]:
    if isinstance(stored, msgspec.Raw):
        document = msgspec.json.decode(stored) if stored else None
    else:
        document = msgspec.to_builtins(stored, str_keys=True, enc_hook=plain)
    return document if isinstance(document, dict) else {}


def plain(value: Any) -> Any:
    """A JSON value for something that a plug-in returned and msgspec does not know."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return dict(value) if hasattr(value, "keys") else str(value)


def _column(candidates: Sequence[Candidate], path: str) -> list[Any]:
    decode, raw = _decoder_for(path), msgspec.Raw
    documents = [
        decode(stored) if type(stored := candidate.fields) is raw and stored else stored
        for candidate in candidates
    ]
    return values_at(documents, path)


@lru_cache(maxsize=64)
def _decoder_for(path: str) -> Callable[[msgspec.Raw], Any]:
    """It skips over every key of a document that cannot lead to the path."""
    keys = dict.fromkeys([*outer_paths(path), path], Any)
    return msgspec.json.Decoder(TypedDict("Keys", keys, total=False) | None).decode  # type: ignore[operator]
