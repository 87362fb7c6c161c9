"""The entries of `stages` and `boost`."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from search_broker.model.errors import InvalidQuery
from search_broker.model.filter_syntax import parse_filter
from search_broker.settings.references import resolved
from search_broker.settings.section import Section
from search_broker.settings.values import Duration, FieldPath


class StageSettings(Section):
    """What every stage has. An entry may also be just its `type`, or just its function."""

    type: str
    """Which plug-in to use. For a function, give `function: package.module:name` instead."""
    name: str | None = Field(default=None, min_length=1)
    """Its key in `response.stages`. By default its type, or its function's name."""
    window: int | None = Field(default=None, ge=1)
    """How many of the best hits it is given. The rest follow. A function gets all by default."""
    fields: list[FieldPath] | None = None
    """The fields that it reads. A function gets all by default."""
    timeout: Duration | None = None
    """How long to wait for it, within the overall `timeout`."""


def is_stage_object(value: object) -> bool:
    return not isinstance(value, type) and (callable(value) or hasattr(value, "apply"))


class StageInstance(StageSettings):
    """A stage given as a function or a `Stage` object, alone or under the key `function`."""

    type: str = "python"
    function: Any = Field(exclude=True)

    @field_validator("function")
    @classmethod
    def _can_be_applied(cls, function: Any) -> Any:
        if not is_stage_object(resolved(function)):
            raise ValueError("should be a function `(query, hits) -> hits`, or a Stage object")
        return function


class BoostSettings(Section):
    """One rule. A hit that meets several gets the product of their factors."""

    filter: dict[str, Any] | None = None
    """The hits that it is for."""
    factor: float | None = Field(default=None, gt=0, le=1_000_000)
    """Above 1 lifts them and below 1 lowers them. For `recency` it is the newest hit's: 3 by
    default."""
    recency: FieldPath | None = None
    """A field that holds a date, as ISO 8601 text or as seconds or milliseconds since 1970."""
    half_life: Duration | None = None
    """The age at which a hit gets half of the newest one's lift, such as `30d`."""

    @property
    def full_factor(self) -> float:
        return self.factor or 3

    @field_validator("filter")
    @classmethod
    def _is_a_filter(cls, filter: dict[str, Any] | None) -> dict[str, Any] | None:
        try:
            parse_filter(filter or {})
        except InvalidQuery as error:
            raise ValueError(str(error).removeprefix("filter: ")) from None
        return filter

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        is_recency = self.recency and self.half_life
        if not is_recency and (self.recency or self.half_life or not (self.filter and self.factor)):
            raise ValueError("needs `filter` and `factor`, or `recency` and `half_life`")
        return self


Boosts = Annotated[list[BoostSettings], Field(max_length=32)]
