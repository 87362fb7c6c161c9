"""The `postgres` section of the YAML."""

from typing import Annotated

from pydantic import Field, SecretStr, field_validator

from search_broker.plugin import ConnectionSettings, IndexName, IndexSettings
from search_broker_adapters.postgres.sql import table_name


class PostgresSettings(ConnectionSettings, IndexSettings):
    """Full text search on PostgreSQL, or pgvector if there is an `embedder` or `vector_field`."""

    schemes = ("postgresql", "postgres")

    url: SecretStr
    """Such as `postgresql://user:password@host/database?sslmode=verify-full`. It is never shown."""
    table: Annotated[str, IndexName("(?s).+", longest=255)]
    """A table or a view, as `name` or `schema.name`. Case counts. `{scope.FIELD}` in it gives
    each tenant its own."""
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
    def _has_the_plain_scheme(cls, url: SecretStr) -> SecretStr:
        """SQLAlchemy's URLs name a driver."""
        return SecretStr("postgresql://" + url.get_secret_value().partition("://")[2])

    @field_validator("table")
    @classmethod
    def _is_a_name(cls, table: str) -> str:
        if "{" not in table:
            table_name(table)
        return table

    def check_scoped_name(self) -> None:
        if table_name(self.table).startswith(('"pg_', '"information_schema".')):
            raise ValueError("would be one of PostgreSQL's own")

    @property
    def searches_vectors(self) -> bool:
        return bool(self.embedder or self.vector_field)
