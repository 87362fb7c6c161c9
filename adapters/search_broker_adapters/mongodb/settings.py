"""The `mongodb` section of the YAML."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from search_broker.plugin import ConnectionSettings, IndexName, IndexSettings


class MongoSettings(ConnectionSettings, IndexSettings):
    """A MongoDB collection, searched by its text index or by one of Atlas's indexes."""

    schemes = ("mongodb",)

    database: Annotated[str, IndexName(r'[^/\\. "$\x00]+', longest=63)]
    """The database. `{scope.FIELD}` in it gives each tenant its own."""
    collection: Annotated[str, IndexName(r"[^.$\x00]+(\.[^.$\x00]+)*", longest=255)]
    """The collection. `{scope.FIELD}` in it gives each tenant its own."""
    search_index: str | None = Field(default=None, min_length=1)
    """The Atlas index for `$search` or `$vectorSearch`. Without it, the search is by `$text`."""
    search_fields: list[str] = Field(default=["title", "text"], min_length=1)
    """The stored fields that `$search` reads. A text index names its own."""
    vector_field: str | None = Field(default=None, min_length=1)
    """The stored field that holds vectors. With it, the search is by `$vectorSearch`."""

    def check_scoped_name(self) -> None:
        if len(f"{self.database}.{self.collection}".encode()) > 255:
            raise ValueError("would, with the database's, be over the engine's limit of 255 bytes")

    @model_validator(mode="after")
    def _is_one_kind_of_search(self) -> Self:
        if (self.embedder or self.vector_field) and not (self.search_index and self.vector_field):
            raise ValueError("a vector search needs both `search_index` and `vector_field`")
        if "search_fields" in self.model_fields_set and (
            self.vector_field or not self.search_index
        ):
            raise ValueError("`search_fields` needs `search_index`, and no `vector_field`")
        return self
