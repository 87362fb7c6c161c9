"""Every core setting, documented where it is declared. The reference is generated from here."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NoReturn, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    InstanceOf,
    SecretStr,
    SerializeAsAny,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_core import CoreSchema, InitErrorDetails, PydanticKnownError, core_schema
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from search_broker.model.contracts import Adapter
from search_broker.model.errors import ConfigError
from search_broker.model.naming import Naming
from search_broker.settings.overrides import PREFIX, WithOverrides
from search_broker.settings.registry import plugin_class
from search_broker.settings.spelling import suggest
from search_broker.settings.values import Duration, ExistingPath, FieldPath, Size, Url


class Section(BaseModel):
    """The base of every group of settings: immutable, and intolerant of unknown keys."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )

    def secrets(self) -> set[str]:
        """Every secret in this section and those below it, for scrubbing what a service says."""
        return set(_secrets_in(self)) - {""}

    @model_validator(mode="before")
    @classmethod
    def _skip_empty_sections(cls, values: Any) -> Any:
        """YAML reads a heading with all its lines commented out as null."""
        if not isinstance(values, Mapping):
            return values

        def can_be_left_empty(key: str) -> bool:
            field = cls.model_fields.get(key)
            if field is None:
                return False
            has_parts = isinstance(field.default, dict | list | tuple | BaseModel)
            return has_parts or field.default_factory is not None

        return {k: v for k, v in values.items() if v is not None or not can_be_left_empty(k)}

    @field_validator("*", mode="wrap")
    @classmethod
    def _refuse_booleans_as_numbers(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        value = validate(given)
        if _became_number(given, value):
            raise ValueError("should be a number, not true or false")
        return value


def _became_number(given: Any, value: Any) -> bool:
    if isinstance(given, dict) and isinstance(value, dict):
        return any(_became_number(given.get(key), item) for key, item in value.items())
    if isinstance(given, list | tuple) and isinstance(value, list | tuple):
        return any(map(_became_number, given, value))
    return isinstance(given, bool) and type(value) in (int, float)


def _secrets_in(value: object) -> Iterator[str]:
    match value:
        case SecretStr():
            secret = value.get_secret_value()
            yield secret
            yield re.sub(r"(?i)^(bearer|basic|apikey|token)\s+", "", secret.strip())
        case Url():
            yield from value.secrets()
        case BaseModel():
            yield from _secrets_in(dict(value))
        case Mapping():
            yield from _secrets_in(list(value.values()))
        case list() | tuple() | set() | frozenset():
            for item in value:
                yield from _secrets_in(item)


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+", name):
        raise ValueError("is not a valid header name")
    return name


def _header_value(secret: SecretStr) -> SecretStr:
    value = secret.get_secret_value().strip()  # A secret read from a file ends in a newline.
    if not re.fullmatch(r"[\t -~]*", value):
        raise ValueError("should be one line of printable ASCII, since it is sent as a header")
    return SecretStr(value)


HeaderName = Annotated[str, AfterValidator(_header_name)]
HeaderValue = Annotated[SecretStr, AfterValidator(_header_value)]


class RemoteSettings(Section):
    """How to reach a service over HTTP."""

    url: Url
    """The service's address. Credentials and query values in it are never shown."""
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    """Sent with every request. The values are treated as secrets."""
    ca_cert: ExistingPath | None = None
    """PEM certificates to trust instead of the usual authorities."""
    client_cert: ExistingPath | None = None
    """A PEM certificate to present to the service."""
    client_key: ExistingPath | None = None
    """The private key of `client_cert`, unless that file holds it too."""
    verify_tls: bool = True
    """Whether to check the service's certificate."""
    max_reply_size: Size = 64 << 20
    """A longer reply is an error."""

    @model_validator(mode="after")
    def _key_has_a_certificate(self) -> Self:
        if self.client_key and not self.client_cert:
            raise ValueError("`client_key` needs `client_cert`")
        return self


class BackendSettings(Section):
    """What every backend has, whatever its type."""

    type: str
    """Which adapter to use."""
    weight: float = Field(default=1, ge=0, le=1e12)
    """Multiplies this backend's votes. Weights are not rescaled."""
    timeout: Duration | None = None
    """How long to wait for this backend, within the overall `timeout`."""
    role: Literal["required", "normal", "optional"] = "normal"
    """A search fails without a `required` backend, and waits only `grace` for an `optional` one."""
    embedder: str | None = None
    """The entry of `embedders` that turns the query into a vector for this backend."""
    id_field: FieldPath | None = None
    """The field that holds the id shared by all backends. By default, the engine's own id."""
    id_hash: FieldPath | None = None
    """Use a hash of this field, usually `text`, as the id: for stores that share no id."""
    id_prefix: str = ""
    """Put before each id, to keep unrelated corpora whose ids collide apart."""
    field_map: dict[FieldPath, FieldPath] = Field(default_factory=dict)
    """From the names that filters and hits use to the paths that this backend stores."""
    min_score: float | None = None
    """Drop hits whose own score is worse than this. For a distance it is a ceiling."""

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


class AdapterInstance(BackendSettings):
    """A backend given to `from_dict` as an object, alone or under the key `adapter`."""

    type: str = "python"
    adapter: InstanceOf[Adapter] = Field(exclude=True)


class EmbedderSettings(Section):
    """What every embedder has, whatever its type."""

    type: str
    """Which embedder to use."""
    query_prefix: str = ""
    """Put before each query, for models trained that way, such as E5's `query: `."""
    document_prefix: str = ""
    """Put before each document, such as E5's `passage: `."""
    timeout: Duration | None = None
    """How long to wait for a vector, within the overall `timeout`."""


class ScopeSettings(Section):
    """The trusted restriction on a search, such as its tenant."""

    required: list[FieldPath] = Field(default_factory=list)
    """A search whose `scope` lacks any of these fields is refused."""


class FusionSettings(Section):
    """How the backends' lists become one."""

    method: Literal["rrf"] = "rrf"
    """Reciprocal rank fusion: a hit scores the sum of weight / (k + rank)."""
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
        if isinstance(values, Adapter):
            values = {"adapter": values}
        if isinstance(values, Mapping) and "adapter" in values and "type" not in values:
            return AdapterInstance.model_validate(values, context=info.data)
        if values is not None and not isinstance(values, Mapping):
            raise PydanticKnownError("dict_type")
        if not values or values.get("type") is None:
            self._refuse({"type": "missing", "loc": ("type",), "input": values})
        try:
            settings = self.settings_class(values)
        except ConfigError as error:
            why = {"error": error}
            self._refuse({"type": "value_error", "loc": ("type",), "input": values, "ctx": why})
        return settings.model_validate(values, context=info.data)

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
    """The trusted restriction on a search, such as its tenant."""
    highlight: bool = False
    """Whether hits carry highlighted fragments, unless the search says otherwise."""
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
