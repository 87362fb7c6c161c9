"""The `solr` section of the YAML."""

from typing import Annotated

from pydantic import Field

from search_broker.plugin import (
    BasicAuthSettings,
    IndexName,
    IndexSettings,
    RemoteSettings,
    UnusableIndex,
    suggest,
)
from search_broker_adapters.solr.schema import Schema

_Boosted = Annotated[str, Field(pattern=r"^[\w.-]+(\^\d+(\.\d+)?)?$")]


class SolrSettings(BasicAuthSettings, RemoteSettings, IndexSettings):
    """Text search on Apache Solr. Its `url` ends in `/solr`."""

    collection: Annotated[str, IndexName(r"\w[\w.-]*", longest=255)]
    """A collection, an alias or a core. `{scope.FIELD}` in it gives each tenant its own."""
    search_fields: list[_Boosted] | None = Field(default=None, min_length=1)
    """The fields to match, each with an optional boost: `title^2`. By default, whichever of
    `title` and `text` the schema has."""
    tie_breaker: float = Field(default=0.5, ge=0, le=1)
    """How much the fields other than the best-matching one add to the score."""

    def searched_in(self, schema: Schema) -> dict[str, str]:
        """The stored name of each field to match, and its boost."""
        parts = (field.partition("^") for field in self.search_fields or ("title", "text"))
        boosts = {self.naming().stored(name): caret + boost for name, caret, boost in parts}
        unknown = [name for name in boosts if not schema.properties(name)]
        if unknown and (self.search_fields or len(unknown) == len(boosts)):
            names = " or ".join(map(repr, unknown))
            known = [field["name"] for field in schema.fields if field["name"][0] != "_"]
            reason = f"the schema has no field {names}: set `search_fields`"
            raise UnusableIndex("search_fields", reason, suggest("", known, "Its fields"))
        return {name: boost for name, boost in boosts.items() if name not in unknown}
