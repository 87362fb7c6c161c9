"""The `meilisearch` section of the YAML."""

from pydantic import Field, SecretStr

from search_broker.plugin import BackendSettings, RemoteSettings


class MeilisearchSettings(RemoteSettings, BackendSettings):
    """Text search on Meilisearch."""

    index: str = Field(pattern=r"^[A-Za-z0-9_-]+$")
    """The index's uid."""
    api_key: SecretStr | None = None
    """A key that may search the index."""
