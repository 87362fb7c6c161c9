"""The `http` section of the YAML."""

from typing import Any, Literal, Self

import jmespath
from pydantic import Field, field_validator, model_validator

from search_broker.plugin import HeaderName, RemoteSettings, Section, VerifiableSettings
from search_broker_adapters.templates import Template

PLACEHOLDERS = ("query", "words", "limit", "limit_text", "vector", "filter")


class ReplySettings(Section):
    """Where things are in the reply. The defaults read the default protocol."""

    hits: str | dict[str, str] = "hits"
    """A JMESPath expression for the list of hits, best first. `@` is the reply itself. For parallel
    arrays, a mapping from each dotted path in a hit to an expression for its array."""
    id: str = "id"
    """The dotted path to the id, inside a hit."""
    score: str | None = "score"
    """The dotted path to the score, inside a hit. A hit need not have one."""
    fields: str | None = "fields"
    """The dotted path to the document, inside a hit. `@` is the hit itself."""
    partial: str | None = "degraded"
    """A JMESPath expression that is true when the list is incomplete."""
    empty: str | None = None
    """A JMESPath expression that is true when nothing matched, for an API that then leaves the
    list out."""
    error: str | None = None
    """A JMESPath expression for what went wrong, for an API that says so with status 200. Beside
    hits it makes the list incomplete, and without any it is a failure."""
    scores_are_distances: bool = False
    """A lower score is a better one, which makes `min_score` a ceiling."""

    @field_validator("hits", "partial", "empty", "error")
    @classmethod
    def _is_jmespath(cls, given: str | dict[str, str] | None) -> str | dict[str, str] | None:
        if given == {}:
            raise ValueError("should name at least one array")
        for expression in given.values() if isinstance(given, dict) else [given]:
            if expression is None:
                continue
            try:
                jmespath.compile(expression)
            except jmespath.exceptions.JMESPathError:
                raise ValueError("is not a JMESPath expression") from None
        return given


class HttpSettings(RemoteSettings, VerifiableSettings):
    """Any JSON search API. By default it is sent `{"query", "limit"}` and must answer
    `{"hits": [{"id", "score", "fields"}]}`."""

    method: Literal["GET", "POST"] = "POST"
    """The HTTP method."""
    params: dict[str, Any] | None = None
    """A template for the URL's parameters, with the placeholders `{query}`, `{words}` (the
    query without operators), `{limit}`, `{limit_text}` (the limit as a string), `{vector}` and
    `{filter}`. A list repeats the parameter."""
    body: dict[str, Any] | None = None
    """A template for the JSON body, with the same placeholders."""
    max_limit: int | None = Field(default=None, ge=1)
    """The most hits that the API gives at once. A list that this cuts short is incomplete."""
    filters: bool | Literal["verify"] = False
    """`true` if the service enforces the broker's filter syntax: it is sent `filter`, scope
    included, or a template must use `{filter}`. `verify` has the broker test each hit's fields
    instead. With neither, a filtered or scoped search skips it."""
    scope_headers: dict[str, HeaderName] = Field(default_factory=dict)
    """Send each of these scope fields in a header, as another broker's sidecar expects."""
    counts: bool | None = None
    """Whether it takes `total`, `facets` and `facet_limit`, and answers as a sidecar does. By
    default it is asked to if `url` ends in `/v1/search` and its replies are a sidecar's."""
    reply: ReplySettings = Field(default_factory=ReplySettings)
    """Where things are in the reply."""

    @field_validator("method", mode="before")
    @classmethod
    def _in_capitals(cls, method: Any) -> Any:
        return method.upper() if isinstance(method, str) else method

    @field_validator("params", "body")
    @classmethod
    def _is_a_template(cls, template: dict[str, Any] | None) -> dict[str, Any] | None:
        Template(template, PLACEHOLDERS)
        return template

    @model_validator(mode="after")
    def _sends_the_query(self) -> Self:
        if self.method == "GET" and self.body is not None:
            raise ValueError("a GET has no body: use params, or method POST")
        used = self.request().placeholders
        if not used & {"query", "words", "vector"}:
            raise ValueError("params or body must use {query}, {words} or {vector}")
        if not self.verifies() and self.filters != ("filter" in used):
            raise ValueError("`filters: true` and the placeholder {filter} go together")
        if self.counts and self.verifies():
            raise ValueError("`counts` needs `filters: true`, or it would count outside the filter")
        return self

    def request(self) -> Template:
        """One template for both parts of the request, with the default protocol filled in."""
        params, body = self.params, self.body
        default = {"query": "{query}", "limit": "{limit}"}
        if self.embedder:
            default["vector"] = "{vector}"
        if self.filters is True:
            default["filter"] = "{filter}"
        if self.method == "GET":
            params = default if params is None else params
        elif body is None and not Template(params, PLACEHOLDERS).placeholders:
            body = default
        return Template([params, body], PLACEHOLDERS)
