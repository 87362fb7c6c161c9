"""Environment variables such as SEARCH_BROKER_BACKENDS__KEYWORD__URL, which beat the file."""

import json
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource

from search_broker.settings.tree import KeyPath, value_at, with_value

PREFIX = "SEARCH_BROKER_"


class WithOverrides(PydanticBaseSettingsSource):
    """The given values with the environment laid over them.

    The stock source would add `my_index` beside the file's `My-Index` instead of overriding it,
    and could not say which variable a bad value came from.
    """

    def __init__(self, settings_cls: type[BaseSettings], values: dict[str, Any]) -> None:
        super().__init__(settings_cls)
        self._values = values

    def __call__(self) -> dict[str, Any]:
        return apply_overrides(self._values, self.settings_cls.model_fields)[0]

    def get_field_value(self, field: FieldInfo, field_name: str) -> tuple[Any, str, bool]:
        return self().get(field_name), field_name, False


def apply_overrides(
    values: dict[str, Any], settings: Collection[str]
) -> tuple[dict[str, Any], dict[KeyPath, str]]:
    """The overridden values, and the variable behind each path that changed."""
    variables = {}
    # Sorted, so that a variable for a whole section comes before those for its parts.
    for variable in sorted(name for name in os.environ if name.upper().startswith(PREFIX)):
        names = variable[len(PREFIX) :].lower().split("__")
        text = os.environ[variable]
        # Kubernetes sets SEARCH_BROKER_PORT and the like; Compose passes unset variables as empty.
        if names[0] not in settings or not text:
            continue
        path: KeyPath = ()
        for name in names:
            path += (_key_for(name, value_at(values, path), path),)
        values = with_value(values, path, _decode(text, replacing=value_at(values, path)))
        variables[path] = variable
    return values, variables


def _key_for(name: str, section: Any, path: KeyPath) -> str | int:
    if isinstance(section, list) and name.isdecimal():
        return min(int(name), len(section))
    if isinstance(section, Mapping):
        for key in section:
            if _as_in_a_variable(str(key)) == _as_in_a_variable(name):
                return str(key)
    # A variable's name cannot hold a hyphen, and proxies drop headers that have underscores.
    return name.replace("_", "-") if path[-1:] == ("headers",) else name


def _as_in_a_variable(key: str) -> str:
    return key.lower().replace("-", "_").replace(".", "_").replace(" ", "_")


def _decode(text: str, replacing: Any) -> Any:
    """Lists and mappings are JSON. A number in a template stays one. Anything else is text."""
    if text.startswith(("[", "{")) or isinstance(replacing, int | float):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return text
