"""The top level of the settings. The reference is generated from here."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, NoReturn

from pydantic import (
    Field,
    GetCoreSchemaHandler,
    SerializeAsAny,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_core import CoreSchema, InitErrorDetails, PydanticKnownError, core_schema
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from search_broker.model.errors import ConfigError
from search_broker.model.fusing import Method
from search_broker.settings.overrides import PREFIX, WithOverrides
from search_broker.settings.references import Reference
from search_broker.settings.registry import plugin_class
from search_broker.settings.section import Section
from search_broker.settings.server import ServerSettings
from search_broker.settings.services import (
    AdapterInstance,
    BackendSettings,
    EmbedderSettings,
    RerankerInstance,
    RerankSettings,
    is_backend_object,
    is_reranker_object,
)
from search_broker.settings.stages import Boosts, StageInstance, StageSettings, is_stage_object
from search_broker.settings.values import Duration, FieldPath

# The kinds that can be given as Python objects: the key that holds one, its settings and a test.
_OBJECTS: dict[str, tuple[str, type[Section], Callable[[object], bool]]] = {
    "backends": ("adapter", AdapterInstance, is_backend_object),
    "rerankers": ("function", RerankerInstance, is_reranker_object),
    "stages": ("function", StageInstance, is_stage_object),
}


class ScopeSettings(Section):
    """The trusted restriction on a search, such as its tenant."""

    required: list[FieldPath] = Field(default_factory=list)
    """A search whose `scope` lacks any of these fields is refused."""


class AdmissionSettings(Section):
    """How many searches run at once. Past both limits, a search raises `Overloaded`."""

    max_in_flight: int = Field(default=64, ge=1)
    """The most that run. Fewer do while crowding takes them near their deadlines."""
    max_waiting: int = Field(default=2048, ge=0)
    """The most that wait for a turn."""


class FusionSettings(Section):
    """How the backends' lists become one."""

    method: Method = "rrf"
    """`rrf` sums weight / (k + rank). The others sum weight times a rescaled score."""
    k: float = Field(default=60, ge=0)
    """A larger k favours hits that the backends agree on; a smaller one, each one's top hits."""


@dataclass(frozen=True)
class Plugin:
    """Marks a section that is validated by the `Settings` of the plug-in that its `type` names.

    The plug-in's validators find the top-level settings declared before it in their context.
    """

    kind: str

    def settings_class(self, values: Mapping[str, Any]) -> type[Section]:
        settings: type[Section] = plugin_class(self.kind, str(values["type"])).Settings
        return settings

    def __get_pydantic_core_schema__(self, base: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.with_info_before_validator_function(
            self._validate, handler(base), metadata={"pydantic_js_updates": {"x-plugin": self.kind}}
        )

    def _validate(self, values: Any, info: ValidationInfo) -> Any:
        if isinstance(values, Section):
            return values
        if self.kind in _OBJECTS:
            key, instance, is_object = _OBJECTS[self.kind]
            values = self._with_object({key: values} if is_object(values) else values, key)
            if isinstance(values, Mapping) and key in values and "type" not in values:
                return instance.model_validate(values, context=info.data)
        if values is not None and not isinstance(values, Mapping):
            raise PydanticKnownError("dict_type")
        if not values or values.get("type") is None:
            self._refuse({"type": "missing", "loc": ("type",), "input": values})
        with self._blaming(values, "type"):
            settings = self.settings_class(values)
        return settings.model_validate(values, context=info.data)

    def _with_object(self, values: Any, key: str) -> Any:
        """Spell out the short forms, and check that an object which is named can be imported."""
        if isinstance(values, str) and ":" in values:
            with self._blaming(values):
                is_class = isinstance(Reference(values).load(), type)
            return {"type": values} if is_class else {key: Reference(values)}
        if (
            isinstance(values, Mapping)
            and isinstance(values.get(key), str)
            and "type" not in values
        ):
            with self._blaming(values, key):
                Reference(values[key]).load()
            return {**values, key: Reference(values[key])}
        return {"type": values} if isinstance(values, str) and self.kind != "backends" else values

    @contextmanager
    def _blaming(self, values: Any, *place: str) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            why = {"error": error}
            self._refuse({"type": "value_error", "loc": place, "input": values, "ctx": why})

    def _refuse(self, error: InitErrorDetails) -> NoReturn:
        raise ValidationError.from_exception_data(self.kind, [error], hide_input=True)


class BrokerSettings(Section, BaseSettings):
    """The whole configuration."""

    # Defaults are written in seconds and bytes, which would not pass as input.
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, validate_default=False, case_sensitive=True
    )

    timeout: Duration = 2.0
    """The deadline of a search. The answer is made of the lists that have arrived by then."""
    depth: int = Field(default=50, ge=1, le=10_000)
    """How many candidates to ask of each backend. Never fewer than the search's `limit`."""
    grace: Duration = 0.05
    """How long optional backends may run on after the others have answered."""
    fusion: FusionSettings = Field(default_factory=FusionSettings)
    """How the backends' lists are merged into one ranking."""
    embedders: dict[str, Annotated[SerializeAsAny[EmbedderSettings], Plugin("embedders")]] = Field(
        default_factory=dict
    )
    """Services that turn a query into a vector, by a name of your choice."""
    backends: dict[str, Annotated[SerializeAsAny[BackendSettings], Plugin("backends")]]
    """What to search, by a name of your choice. Their order breaks ties."""
    group_by: FieldPath | None = None
    """Collapse chunks that share this field into one hit, before fusing."""
    scope: ScopeSettings = Field(default_factory=ScopeSettings)
    """What every search must be restricted by."""
    highlight: bool = False
    """Whether hits carry highlighted fragments, unless the search says otherwise."""
    admission: AdmissionSettings = Field(default_factory=AdmissionSettings)
    """How many searches run at once."""
    feedback: bool = False
    """Move the query's vector toward the best fused hits, and ask the vector backends again."""
    rerank: Annotated[SerializeAsAny[RerankSettings], Plugin("rerankers")] | None = None
    """A model that reorders the best fused hits."""
    boost: Boosts = Field(default_factory=list)
    """Rules that lift or lower hits, by filter or by recency."""
    diversity: float = Field(default=0, ge=0, le=1)
    """How far hits that resemble a better one give way. Above 0, near-duplicates are dropped."""
    stages: list[Annotated[SerializeAsAny[StageSettings], Plugin("stages")]] = Field(
        default_factory=list
    )
    """Your own steps, which reorder or drop hits after the built-in ones."""
    server: ServerSettings = Field(default_factory=ServerSettings)
    """The sidecar."""
    metrics: bool = False
    """Count searches in prometheus-client's default registry. The sidecar always does."""
    traces: bool = False
    """Record OpenTelemetry spans. Needs the `otel` extra."""
    log_queries: bool = False
    """Whether the log event of a search includes the query text."""

    @field_validator("backends")
    @classmethod
    def _some_backend_counts(cls, backends: dict[str, BackendSettings]) -> Any:
        if not backends:
            raise ValueError("needs at least one backend")
        if not any(backend.weight for backend in backends.values()):
            raise ValueError("every weight is zero, so nothing could be ranked")
        return backends

    @field_validator("backends")
    @classmethod
    def _shards_agree(cls, backends: dict[str, BackendSettings]) -> Any:
        firsts: dict[str, str] = {}
        for name, shard in backends.items():
            whole = shard.shard_of or name
            if whole in backends and backends[whole].shard_of not in (None, whole):
                raise ValueError(f"{name} is a shard of {whole}, which is itself a shard")
            first = firsts.setdefault(whole, name)
            for key in ("corpus", "id_prefix", "weight", "embedder", "pin"):
                if getattr(shard, key) != getattr(backends[first], key):
                    raise ValueError(
                        f"{first} and {name} are shards of {whole}: give them one {key}"
                    )
        return backends

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (WithOverrides(settings_cls, init_settings()),)
