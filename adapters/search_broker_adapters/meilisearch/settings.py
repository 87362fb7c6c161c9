"""The `meilisearch` section of the YAML."""

from typing import Annotated

from pydantic import SecretStr

from search_broker.plugin import IndexName, IndexSettings, RemoteSettings


class MeilisearchSettings(RemoteSettings, IndexSettings):
    """Text search on Meilisearch."""

    index: Annotated[str, IndexName("[A-Za-z0-9_-]+", longest=400)]
    """The index's uid. `{scope.FIELD}` in it gives each tenant its own."""
    api_key: SecretStr | None = None
    """A key that may search the index."""
