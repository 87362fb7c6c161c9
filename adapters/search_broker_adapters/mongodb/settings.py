"""The `mongodb` section of the YAML."""

import re
from typing import Self

from pydantic import Field, SecretStr, field_validator, model_validator

from search_broker.plugin import BackendSettings


class MongoSettings(BackendSettings):
    """A MongoDB collection, searched by its text index or by one of Atlas's indexes."""

    url: SecretStr
    """A connection string, which also holds any credentials and TLS options. It is never shown."""
    database: str = Field(pattern=r'^[^/\\. "$\x00]+$')
    """The database."""
    collection: str = Field(pattern=r"^[^.$\x00]+(\.[^.$\x00]+)*$")
    """The collection."""
    search_index: str | None = Field(default=None, min_length=1)
    """The Atlas index for `$search` or `$vectorSearch`. Without it, the search is by `$text`."""
    search_fields: list[str] = Field(default=["title", "text"], min_length=1)
    """The stored fields that `$search` reads. A text index names its own."""
    vector_field: str | None = Field(default=None, min_length=1)
    """The stored field that holds vectors. With it, the search is by `$vectorSearch`."""

    @field_validator("url")
    @classmethod
    def _is_a_connection_string(cls, secret: SecretStr) -> SecretStr:
        url = secret.get_secret_value().strip()
        if not url.startswith(("mongodb://", "mongodb+srv://")):
            raise ValueError("should start with mongodb:// or mongodb+srv://")
        # The driver would read part of such a password as an address, and quote it in errors.
        if re.search(r"[/?@].*@", url.partition("://")[2]):
            raise ValueError("should have any / ? or @ in a password or an option percent-encoded")
        return SecretStr(url)

    @model_validator(mode="after")
    def _is_one_kind_of_search(self) -> Self:
        if (self.embedder or self.vector_field) and not (self.search_index and self.vector_field):
            raise ValueError("a vector search needs both `search_index` and `vector_field`")
        if "search_fields" in self.model_fields_set and (
            self.vector_field or not self.search_index
        ):
            raise ValueError("`search_fields` needs `search_index`, and no `vector_field`")
        return self
