"""The core settings and those of every built-in plug-in, as pydantic describes them."""

from collections import defaultdict
from dataclasses import dataclass
from importlib.metadata import distribution
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from search_broker.settings.registry import GROUP_PREFIX
from search_broker.settings.remote import RemoteSettings
from search_broker.settings.schema import BrokerSettings
from search_broker.settings.values import format_duration, format_size

Schema = dict[str, Any]

_DEFAULT_WRITERS: dict[str, Any] = {"duration": format_duration, "size": format_size}


@dataclass
class Catalogue:
    definitions: dict[str, Schema]
    """The JSON Schema of each section, by name."""
    names: dict[type[BaseModel], str]
    plugins: dict[str, dict[str, type[BaseModel]]]
    """Settings classes by kind, then by type."""


def catalogue() -> Catalogue:
    # Only this distribution's plug-ins, so the result is the same whatever else is installed.
    plugins: dict[str, dict[str, type[BaseModel]]] = defaultdict(dict)
    for entry in sorted(distribution("search-broker").entry_points, key=lambda entry: entry.name):
        if entry.group.startswith(GROUP_PREFIX):
            plugins[entry.group.removeprefix(GROUP_PREFIX)][entry.name] = entry.load().Settings

    models: list[type[BaseModel]] = [BrokerSettings, RemoteSettings]
    models += [model for kind in sorted(plugins) for model in plugins[kind].values()]
    references, schema = models_json_schema([(model, "validation") for model in models])
    for definition in schema["$defs"].values():
        for setting in definition.get("properties", {}).values():
            _write_default_with_its_unit(setting)
    names = {model: name_of(references[model, "validation"]) for model in models}
    return Catalogue(schema["$defs"], names, dict(plugins))


def name_of(reference: Schema) -> str:
    return str(reference["$ref"]).removeprefix("#/$defs/")


def _write_default_with_its_unit(setting: Schema) -> None:
    for form in setting.get("anyOf", [setting]):
        write = _DEFAULT_WRITERS.get(form.get("x-kind"))
        if write and isinstance(setting.get("default"), int | float):
            setting["default"] = write(setting["default"])
