"""The `qdrant` section of the YAML."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, SecretStr, model_validator

from search_broker.plugin import (
    IndexName,
    IndexSettings,
    Naming,
    RemoteSettings,
    Section,
)
from search_broker_adapters.qdrant.frameworks import LAYOUTS


class QuantizationParams(Section):
    """How to search quantised vectors."""

    ignore: bool | None = None
    """Search the original vectors."""
    rescore: bool | None = None
    """Score the best candidates again with the original vectors."""
    oversampling: float | None = Field(default=None, ge=1)
    """How many times the limit to take before scoring again."""


class AcornParams(Section):
    """ACORN, which keeps recall up under strict filters."""

    enable: bool | None = None
    """Use it."""
    max_selectivity: float | None = Field(default=None, ge=0, le=1)
    """Use it only for filters that keep at most this share of points."""


class SearchParams(Section):
    """Qdrant's search parameters. Qdrant would ignore a misspelt one, so they are spelt out."""

    hnsw_ef: int | None = Field(default=None, ge=1)
    """The width of the graph search: larger is slower and more accurate."""
    exact: bool | None = None
    """Scan every vector."""
    indexed_only: bool | None = None
    """Leave out large segments that are not yet indexed."""
    quantization: QuantizationParams | None = None
    """How to search quantised vectors."""
    acorn: AcornParams | None = None
    """How to search under strict filters."""


class QdrantSettings(RemoteSettings, IndexSettings):
    """Vector search on Qdrant, or its server-side BM25."""

    collection: Annotated[str, IndexName("[^/]+", longest=255)]
    """A collection or an alias. `{scope.FIELD}` in it gives each tenant its own."""
    vector_name: str | None = None
    """The named vector to search. Leave it out if the collection has only one dense vector."""
    layout: Literal["langchain", "llamaindex", "haystack"] | None = None
    """The framework that wrote the collection. Hits then have `text`, and its metadata by name."""
    text_model: str | None = None
    """Send the query's text for Qdrant to embed with this model, such as `qdrant/bm25`."""
    text_options: dict[str, JsonValue] = Field(default_factory=dict)
    """Options for `text_model`, the same for documents and queries. Qdrant's BM25 assumes English
    unless given, say, `{language: german}` or `{tokenizer: multilingual}`."""
    api_key: SecretStr | None = None
    """An API key or a JWT."""
    params: SearchParams | None = None
    """Search parameters."""
    writable: bool = False
    """Let `index` write to a collection that it did not create."""

    @property
    def uses_bm25(self) -> bool:
        return (self.text_model or "").lower() == "qdrant/bm25"

    @model_validator(mode="after")
    def _names_its_sparse_vector(self) -> Self:
        if self.uses_bm25 and not self.vector_name:
            raise ValueError("qdrant/bm25 needs vector_name: a sparse vector always has a name")
        if self.text_options and not self.text_model:
            raise ValueError("text_options needs text_model")
        return self

    def document(self, text: str) -> dict[str, Any]:
        """A text for the server to embed."""
        options = {"options": self.text_options} if self.text_options else {}
        return {"text": text, "model": self.text_model, **options}

    def naming(self) -> Naming:
        return LAYOUTS[self.layout].with_map(self.field_map) if self.layout else super().naming()

    def authorization(self) -> dict[str, str]:
        return {"api-key": self.api_key.get_secret_value().strip()} if self.api_key else {}
