"""The `server` section: the sidecar."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from search_broker.settings.remote import HeaderName, HeaderValue
from search_broker.settings.section import Section
from search_broker.settings.values import Duration, FieldPath, Size


class ScopeHeader(Section):
    """Where one field of the scope comes from."""

    header: HeaderName
    """The header's name."""
    list: bool = False
    """It holds several values, such as a user's groups: comma-separated, or repeated."""


def _in_full(given: object) -> object:
    return {"header": given} if isinstance(given, str) else given


_NameOrSection = Annotated[
    ScopeHeader, BeforeValidator(_in_full, json_schema_input_type=str | ScopeHeader)
]


class ServerSettings(Section):
    """What `search-broker serve` listens on, whom it trusts, and what it accepts."""

    host: str = "127.0.0.1"
    """The address to listen on. Any but loopback needs `api_keys` or `behind_gateway`."""
    port: int = Field(default=8080, ge=0, le=65535)
    """The port to listen on."""
    api_keys: list[HeaderValue] = Field(default_factory=list)
    """A search must send one of these as `Authorization: Bearer KEY`."""
    write_keys: list[HeaderValue] = Field(default_factory=list)
    """A write must send one of these, even behind a gateway. With none, nothing is written.
    They may search too."""
    behind_gateway: bool = False
    """Only a gateway can reach this port. It authenticates callers and sets the scope headers."""
    scope_headers: dict[FieldPath, _NameOrSection] = Field(default_factory=dict)
    """The header that holds each field of the scope. Every request must send each once,
    and a comma is part of the value. For several values, such as a user's groups, write
    `{header: X-Groups, list: true}`."""
    allowed_hosts: list[str] = Field(default_factory=list)
    """Host names to answer to besides loopback's, when nothing authenticates callers."""
    cors_origins: list[str] = Field(default_factory=list)
    """The web origins whose pages may read responses, such as `https://example.com`."""
    playground: bool = True
    """Whether to serve the playground at `/`."""
    max_body_size: Size = 1 << 20
    """A larger search or get is answered with 413."""
    max_write_size: Size = 4 << 20
    """The same for an upsert or a delete. Each worker holds twice this much of them at once."""
    max_documents: int = Field(default=1000, ge=1)
    """The most documents in an upsert, or ids in a get or a delete."""
    max_query_length: int = Field(default=10_000, ge=1)
    """The most characters in a query or a variant."""
    max_limit: int = Field(default=1000, ge=1, le=10_000)
    """The largest `limit`."""
    max_connections: int = Field(default=4096, ge=1)
    """For each worker. One more closes the connection that has waited longest for its client."""
    client_timeout: Duration = 10.0
    """How long a client may take to send its headers, to send its body, or to read on."""
    drain: Duration = 1.0
    """After SIGTERM, how long to go on answering while `/readyz` says no."""

    @field_validator("api_keys", "write_keys")
    @classmethod
    def _none_is_empty(cls, keys: list[HeaderValue]) -> list[HeaderValue]:
        if not all(key.get_secret_value() for key in keys):
            raise ValueError("has an empty key")
        return keys

    @model_validator(mode="after")
    def _keys_have_one_role(self) -> Self:
        if set(self.api_keys) & set(self.write_keys):
            raise ValueError("has a key in both api_keys and write_keys: a write key can search")
        return self
