"""The `postgres` section of the YAML."""

import re
from typing import Annotated
from urllib.parse import unquote, unquote_plus

from pydantic import Field, SecretStr, field_validator

from search_broker.plugin import BackendSettings
from search_broker_adapters.postgres.sql import table_name

# Where a password holds / ? # or @, the driver would take part of it for a host or a database.
_URL = re.compile(r"postgres(ql)?(\+\w+)?://([^@/?#]*@)?[^@/?#]*(/[^@?#]*)?(\?\w+=[^#]*)?")


class PostgresSettings(BackendSettings):
    """Full text search on PostgreSQL, or pgvector if there is an `embedder` or `vector_field`."""

    url: SecretStr
    """Such as `postgresql://user:password@host/database?sslmode=verify-full`. It is never shown."""
    table: str
    """A table or a view, as `name` or `schema.name`. Case counts."""
    search_fields: list[Annotated[str, Field(pattern=r"^[^^\x00]+(\^[1-9])?$")]] | None = Field(
        default=None, min_length=1
    )
    """The fields to match, each with an optional boost from 1 to 9: `title^2`. It may name a
    `tsvector` column. By default, the table's own `tsvector` column or index; or else `title` and
    `text`; or else every text and JSON column."""
    language: str | None = Field(default=None, pattern=r"^\w+(\.\w+)?$")
    """A text search configuration, or `simple` for no stemming. By default, the one that the
    table's `tsvector` is defined with, or else `english`."""
    vector_field: str | None = Field(default=None, min_length=1)
    """The `vector` or `halfvec` column. With an `embedder`, it is needed only among several."""
    json_column: str | None = Field(default=None, min_length=1)
    """A `jsonb` column whose keys are fields of their own. Writes put there what has no column."""
    writable: bool = False
    """Allow writes to a table that the broker did not create. They add a column, `_broker`."""
    max_connections: int = Field(default=10, ge=1)
    """The most connections that this backend opens."""

    @field_validator("url")
    @classmethod
    def _is_a_url(cls, url: SecretStr) -> SecretStr:
        text = url.get_secret_value().strip()
        if not _URL.fullmatch(text):
            raise ValueError(
                "should be like postgresql://user:password@host:5432/database "
                "(in a password, percent-encode / ? # and @)"
            )
        return SecretStr("postgresql://" + text.partition("://")[2])

    @field_validator("table")
    @classmethod
    def _is_a_name(cls, table: str) -> str:
        table_name(table)
        return table

    @property
    def searches_vectors(self) -> bool:
        return bool(self.embedder or self.vector_field)

    def secrets(self) -> set[str]:
        url = self.url.get_secret_value()
        found = re.findall(r"^[^:]*://[^:@/]*:([^@/]+)@", url) + re.findall("password=([^&]+)", url)
        return super().secrets() | {f(each) for each in found for f in (str, unquote, unquote_plus)}
