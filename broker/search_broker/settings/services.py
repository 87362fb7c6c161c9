"""The settings that plug-ins share. Each is documented where it is declared."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from search_broker.model.contracts import Adapter, Reranker
from search_broker.model.fusing import MAX_WEIGHT
from search_broker.model.naming import Naming
from search_broker.settings.references import resolved
from search_broker.settings.section import Section
from search_broker.settings.spelling import suggest
from search_broker.settings.values import Duration, FieldPath, Size


class CacheSettings(Section):
    """Results kept in memory. `true` stands for the defaults, and `false` for no cache."""

    ttl: Duration = 60.0
    """How long a result is kept."""
    max_size: Size = 32 << 20
    """The most memory to use. The results least recently used go first."""


Cached = Annotated[
    CacheSettings | None,
    BeforeValidator(
        lambda value: {True: {}, False: None}[value] if isinstance(value, bool) else value,
        json_schema_input_type=CacheSettings | bool | None,
    ),
]


class ServiceSettings(Section):
    type: str
    """Which plug-in to use."""
    timeout: Duration | None = None
    """How long to wait for it, within the overall `timeout`."""
    hedge: bool = False
    """Make a second attempt when the first is slower than usual, and use the quicker."""


class BackendSettings(ServiceSettings):
    """What every backend has, whatever its type."""

    weight: float = Field(default=1, ge=0, le=MAX_WEIGHT)
    """Multiplies this backend's votes. Weights are not rescaled."""
    role: Literal["required", "normal", "optional"] = "normal"
    """A search fails without a `required` backend, and waits only `grace` for an `optional` one."""
    pin: bool = False
    """Its hits come first, in its own order, whatever any stage says."""
    embedder: str | None = None
    """The entry of `embedders` that turns the query into a vector for this backend."""
    id_field: FieldPath | None = None
    """The field that holds the id shared by all backends. By default, the engine's own id."""
    id_hash: FieldPath | None = None
    """Use a hash of this field, usually `text`, as the id: for stores that share no id."""
    id_prefix: str = ""
    """Put before each id."""
    corpus: str | None = Field(default=None, min_length=1)
    """The set of documents that it holds. Backends are fused within a corpus, and corpora are
    merged by similarity. By default its `id_prefix`."""
    shard_of: str | None = Field(default=None, min_length=1)
    """Backends that share this name hold disjoint parts of one index. Their lists are merged by
    score, and vote once under it."""
    field_map: dict[FieldPath, FieldPath] = Field(default_factory=dict)
    """From the names that filters and hits use to the paths that this backend stores."""
    min_score: float | None = None
    """Drop hits whose own score is worse than this. For a distance it is a ceiling."""
    late_fetch: bool | Literal["auto"] = "auto"
    """Rank on ids, then fetch only the winners' fields. `auto` does so where it pays. It needs a
    backend that can, and no `cache`."""
    cache: Cached = None
    """Keep this backend's complete lists, and let identical searches share one call."""

    @property
    def corpus_name(self) -> str:
        return self.corpus or self.id_prefix

    def verifies(self) -> bool:
        """Whether the user asks for each hit to be tested against the filter."""
        return False

    def named_by(self) -> tuple[str, ...]:
        """The scope fields that are part of its index's name."""
        return ()

    def names_for(self, values: Mapping[str, str]) -> dict[str, str]:
        """The settings that these fields' values fill in. Raises `ValueError`."""
        return {}

    def unfiltered(self) -> tuple[str, ...]:
        """The scope fields that the name alone enforces."""
        return ()

    def naming(self) -> Naming:
        """How callers' field names relate to this backend's."""
        return Naming(field_map=self.field_map)

    @model_validator(mode="after")
    def _has_one_id(self) -> Self:
        if self.id_field and self.id_hash:
            raise ValueError("choose one of `id_field` and `id_hash`")
        return self

    @field_validator("embedder")
    @classmethod
    def _embedder_exists(cls, name: str | None, info: ValidationInfo) -> str | None:
        # Absent when this section is validated alone, or when `embedders` has problems of its own.
        embedders = (info.context or {}).get("embedders")
        if name is not None and embedders is not None and name not in embedders:
            raise ValueError(f"unknown embedder. {suggest(name, embedders, 'Embedders')}")
        return name


def is_backend_object(value: object) -> bool:
    """An adapter, a function, or a LangChain retriever, which is known by its `invoke`."""
    is_usable = isinstance(value, Adapter) or callable(value) or hasattr(value, "invoke")
    return is_usable and not isinstance(value, type)


class VerifiableSettings(BackendSettings):
    """For a backend whose filtering is the user's to describe."""

    filters: bool | Literal["verify"] | None = None
    """`verify` has the broker test each hit's fields against the filter and scope."""
    returns: list[FieldPath] | None = None
    """Under `filters: verify`, the fields that its hits carry, if it leaves others out. A filter
    on another field skips it."""

    def verifies(self) -> bool:
        return self.filters == "verify"

    @model_validator(mode="after")
    def _returns_are_verified(self) -> Self:
        if self.returns is not None and not self.verifies():
            raise ValueError("`returns` needs `filters: verify`")
        return self


class AdapterInstance(VerifiableSettings):
    """A backend given as an object or a reference to one, alone or under the key `adapter`."""

    type: str = "python"
    adapter: Any = Field(exclude=True)
    filters: Literal["verify"] | None = None

    @field_validator("adapter")
    @classmethod
    def _can_search(cls, adapter: Any) -> Any:
        if not is_backend_object(resolved(adapter)):
            raise ValueError("should be a function, an Adapter object or a LangChain retriever")
        return adapter


class EmbedderSettings(ServiceSettings):
    """What every embedder has, whatever its type."""

    query_prefix: str = ""
    """Put before each query, for models trained that way, such as E5's `query: `."""
    document_prefix: str = ""
    """Put before each document, such as E5's `passage: `."""
    cache: Cached = Field(default_factory=lambda: CacheSettings(ttl=timedelta(hours=1)))
    """Keep the vectors of recent queries: for an hour, unless this says otherwise."""


class RerankSettings(ServiceSettings):
    """What every reranker has, whatever its type."""

    window: int = Field(default=50, ge=1, le=1000)
    """How many of the best fused hits to rerank. The rest follow in their fused order."""
    fields: list[FieldPath] = Field(default=["title", "text"], min_length=1)
    """The fields that make up the text to score."""
    max_length: int = Field(default=4000, ge=1)
    """The most characters of a document to send."""
    blend: float | Literal[False] = 2
    """The weight of the model's score against the fused score's 1. `false` is the model alone."""
    min_score: float | None = None
    """Drop the hits that the model scores lower, and those that it does not score."""

    @field_validator("blend", mode="plain", json_schema_input_type=float | Literal[False])
    @classmethod
    def _is_a_weight(cls, blend: Any) -> Any:
        """`false` and 0 are equal to pydantic, and opposites here."""
        if blend is False or str(blend).lower() == "false":
            return False
        with suppress(TypeError, ValueError):
            if blend is not True and 0 <= float(blend) <= 1000:
                return float(blend)
        raise ValueError("should be a number from 0 to 1,000, or false")


class RerankerInstance(RerankSettings):
    """A reranker given as a function or a `Reranker` object, alone or under the key `function`."""

    type: str = "python"
    function: Any = Field(exclude=True)

    @field_validator("function")
    @classmethod
    def _can_score(cls, function: Any) -> Any:
        if not is_reranker_object(resolved(function)):
            raise ValueError(
                "should be a function `(query, texts) -> scores`, or a Reranker object"
            )
        return function


def is_reranker_object(value: object) -> bool:
    return not isinstance(value, type) and (callable(value) or isinstance(value, Reranker))
