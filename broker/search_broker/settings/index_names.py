"""The settings of a backend that can have an index for each tenant."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from pydantic import GetCoreSchemaHandler, model_validator
from pydantic_core import CoreSchema, core_schema

from search_broker.model.index_names import NameTemplate
from search_broker.settings.services import BackendSettings


@dataclass(frozen=True)
class IndexName:
    """Marks a setting that may hold `{scope.FIELD}`: `Annotated[str, IndexName(...)]`."""

    pattern: str
    """What the engine takes for a name. It must allow lower-case letters, digits, `_` and `-`."""
    longest: int
    """In bytes, for a name that a scope is part of."""

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self._validate, handler(source))

    def require_fit(self, name: str) -> None:
        if len(name.encode()) > self.longest:
            raise ValueError(f"would be over the engine's limit of {self.longest} bytes")

    def _validate(self, text: str) -> str:
        template = NameTemplate(text)
        if not re.fullmatch(self.pattern, template.shortest()):
            raise ValueError(f"should match {self.pattern}")
        if template.fields:
            self.require_fit(template.shortest())
        return text


class IndexSettings(BackendSettings):
    """For an `IndexAdapter`."""

    scope_filter: bool = True
    """Whether a scope field that is part of the index's name is also applied as a filter. Switch
    it off for documents that do not hold the field."""

    def check_scoped_name(self) -> None:
        """Raise `ValueError` for what else the engine asks of a name that a scope has filled in."""

    def named_by(self) -> tuple[str, ...]:
        return tuple(sorted({f for each, _ in self._templates().values() for f in each.fields}))

    def names_for(self, values: Mapping[str, str]) -> dict[str, str]:
        names = {}
        for key, (template, rule) in self._templates().items():
            names[key] = template.filled(values)
            rule.require_fit(names[key])
        self.model_copy(update=names).check_scoped_name()
        return names

    def unfiltered(self) -> tuple[str, ...]:
        return () if self.scope_filter else self.named_by()

    def _templates(self) -> dict[str, tuple[NameTemplate, IndexName]]:
        return {
            key: (NameTemplate(text), rule)
            for key, field in type(self).model_fields.items()
            for rule in field.metadata
            if isinstance(rule, IndexName) and "{" in (text := getattr(self, key))
        }

    @model_validator(mode="after")
    def _can_be_filled_in(self) -> Self:
        if shortest := {key: each.shortest() for key, (each, _) in self._templates().items()}:
            try:
                self.model_copy(update=shortest).check_scoped_name()
            except ValueError as error:
                raise ValueError(f"a name with {{scope.FIELD}} {error}") from None
        elif not self.scope_filter:
            raise ValueError("`scope_filter: false` needs {scope.FIELD} in the index's name")
        return self
