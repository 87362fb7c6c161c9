"""What is needed of a collection, as `GET /collections/NAME` reports it."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace


class PayloadIndex(Struct, frozen=True):
    data_type: str
    points: int = 0


class _StrictMode(Struct, frozen=True):
    enabled: bool | None = None
    unindexed_filtering_retrieve: bool | None = None
    max_query_limit: int | None = None


class _Params(Struct, frozen=True):
    vectors: dict[str, Any] | None = None
    sparse_vectors: dict[str, Any] | None = None


class _Config(Struct, frozen=True):
    params: _Params = _Params()
    strict_mode_config: _StrictMode | None = None
    metadata: dict[str, Any] | None = None


class Schema(Struct, frozen=True):
    config: _Config = _Config()
    payload_schema: dict[str, PayloadIndex] = {}
    points_count: int | None = None

    @property
    def needs_indexes(self) -> bool:
        """Whether a filter may use only indexed keys, as is the default on Qdrant Cloud."""
        mode = self.config.strict_mode_config
        return bool(mode and mode.enabled and mode.unindexed_filtering_retrieve is False)

    @property
    def max_limit(self) -> int | None:
        mode = self.config.strict_mode_config
        return mode.max_query_limit if mode and mode.enabled else None

    @property
    def dense_params(self) -> dict[str, Any]:
        """By name. The unnamed vector's is empty."""
        vectors = self.config.params.vectors or {}
        return {"": vectors} if isinstance(vectors.get("size"), int) else vectors

    @property
    def dense_sizes(self) -> dict[str, int]:
        return {name: params.get("size", 0) for name, params in self.dense_params.items()}

    @property
    def dense_names(self) -> list[str]:
        return sorted(self.dense_sizes)

    @property
    def vector_names(self) -> set[str]:
        return {*self.dense_sizes, *(self.config.params.sparse_vectors or {})}

    def without_counts(self) -> "Schema":
        indexes = {key: replace(index, points=0) for key, index in self.payload_schema.items()}
        return Schema(self.config, indexes)

    def index_type(self, key: str) -> str | None:
        index = self.payload_schema.get(key)
        return index.data_type if index else None
