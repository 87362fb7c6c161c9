"""What a search needs to know about a collection, as `GET /collections/NAME` reports it."""

from typing import Any

from msgspec import Struct


class PayloadIndex(Struct, frozen=True):
    data_type: str
    points: int = 0


class _StrictMode(Struct, frozen=True):
    enabled: bool | None = None
    unindexed_filtering_retrieve: bool | None = None


class _Params(Struct, frozen=True):
    vectors: dict[str, Any] | None = None


class _Config(Struct, frozen=True):
    params: _Params = _Params()
    strict_mode_config: _StrictMode | None = None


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
    def dense_names(self) -> list[str]:
        """The unnamed vector's name is empty."""
        vectors = self.config.params.vectors or {}
        return [""] if isinstance(vectors.get("size"), int) else sorted(vectors)

    def index_type(self, key: str) -> str | None:
        index = self.payload_schema.get(key)
        return index.data_type if index else None
