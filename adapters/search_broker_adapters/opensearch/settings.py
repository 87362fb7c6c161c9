"""The `opensearch` section of the YAML."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from search_broker.plugin import (
    BasicAuthSettings,
    IndexName,
    IndexSettings,
    Naming,
    RemoteSettings,
    Section,
    covers,
)
from search_broker_adapters.opensearch.frameworks import LAYOUTS
from search_broker_adapters.templates import Template

PLACEHOLDERS = ("query", "vector", "limit")


class AwsSettings(Section):
    """Signing with AWS SigV4. Credentials come from the AWS SDK's usual chain."""

    region: str
    """The domain's region, such as `eu-west-1`."""
    service: Literal["es", "aoss"] = "es"
    """`aoss` for OpenSearch Serverless."""
    profile: str | None = None
    """A named profile, in place of the default one."""


class OpenSearchSettings(BasicAuthSettings, RemoteSettings, IndexSettings):
    """BM25 or k-NN on OpenSearch, or any query of your own."""

    index: Annotated[str, IndexName("[^/]+", longest=255)]
    """An index, an alias, a pattern, or several joined by commas. `{scope.FIELD}` in the name of
    one gives each tenant its own."""
    layout: Literal["langchain", "llamaindex", "haystack"] | None = None
    """The framework that wrote the index. Its text becomes `text`, and its metadata fields."""
    search_fields: list[str] = Field(default=["title", "text"], min_length=1)
    """The fields to match, each with an optional boost: `title^2`. Stored paths work too. Unless
    this is set, the `headings` and `names` that `index` wrote are matched as well."""
    tie_breaker: float = Field(default=0.5, ge=0, le=1)
    """How much the fields other than the best-matching one add to the score."""
    query: dict[str, Any] | None = None
    """A query clause to use in place of `search_fields`, with the placeholders `{query}`,
    `{vector}` and `{limit}`."""
    vector_field: str | None = Field(default=None, min_length=1)
    """The stored path of the vectors to search, in place of the text. With an `embedder`, leave
    it out if the index has only one. Without, the caller brings the vector."""
    language: str = Field(default="english", min_length=1)
    """Whose stemming and stop words a new index gets, or `standard` for none. A name that
    `local-keyword` lacks, such as `czech`, selects the server's own analyzer."""
    writable: bool = False
    """Let `index` write to an index that it did not create."""
    api_key: SecretStr | None = None
    """An encoded key, sent as `Authorization: ApiKey ...`."""
    aws: AwsSettings | None = None
    """Sign requests for Amazon OpenSearch Service. Needs the `aws` extra."""

    @field_validator("query")
    @classmethod
    def _is_a_template(cls, query: dict[str, Any] | None) -> dict[str, Any] | None:
        if query is not None:
            if not Template(query, PLACEHOLDERS).placeholders & {"query", "vector"}:
                raise ValueError("must use {query} or {vector}")
            if "query" in query:
                raise ValueError("must be the clause itself, such as {match: ...}, not a body")
        return query

    @model_validator(mode="after")
    def _has_one_way_in(self) -> Self:
        if sum(map(bool, (self.username, self.api_key, self.aws))) > 1:
            raise ValueError("choose one of username and password, api_key and aws")
        return self

    @model_validator(mode="after")
    def _has_one_query(self) -> Self:
        if self.query and self.vector_field:
            raise ValueError("choose one of `query` and `vector_field`")
        return self

    def check_scoped_name(self) -> None:
        # `logs-{scope.tenant}-*` would give tenant `a` the logs of tenant `a-b`.
        if re.search(r"[*,]|^[_<-]", self.index):
            raise ValueError("must name one index or alias, and be no pattern or list")

    @property
    def is_knn(self) -> bool:
        return not self.query and bool(self.embedder or self.vector_field)

    def naming(self) -> Naming:
        return (LAYOUTS[self.layout] if self.layout else Naming()).with_map(self.field_map)

    def stored_search_fields(self) -> list[str]:
        """`search_fields` as stored paths, with their boosts."""
        naming = self.naming()

        def stored(name: str) -> str:
            is_stored = name not in naming.field_map and any(
                covers(path, name) for path in naming.field_map.values()
            )
            return name if is_stored or name.startswith("*") else naming.stored(name)

        parts = (field.partition("^") for field in self.search_fields)
        return [stored(name) + caret + boost for name, caret, boost in parts]

    def authorization(self) -> dict[str, str]:
        if self.api_key:
            return {"authorization": f"ApiKey {self.api_key.get_secret_value().strip()}"}
        return super().authorization()
