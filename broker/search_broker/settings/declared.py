"""What the schema declares at a place in the settings: which keys, and whether it is secret."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, Secret, SecretBytes, SecretStr

from search_broker.model.errors import ConfigError
from search_broker.settings.schema import BrokerSettings, Plugin
from search_broker.settings.tree import KeyPath, value_at


def types_at(values: Any, path: KeyPath) -> list[Any]:
    """The types that the value at `path` may have. None for an unknown key."""
    types: list[Any] = [BrokerSettings]
    for key in path:
        values = value_at(values, (key,))
        types = [
            alternative
            for parent in types
            for child in _children(parent, key)
            for alternative in _alternatives(child, values)
        ]
    return types


def keys_of(types: list[Any]) -> list[str]:
    return [name for model in types if _is_model(model) for name in model.model_fields]


def may_hold_secret(annotation: Any, seen: tuple[Any, ...] = ()) -> bool:
    # Nobody knows what a free-form template holds.
    if (get_origin(annotation) or annotation) in (Any, Secret, SecretStr, SecretBytes):
        return True
    parts = get_args(annotation)
    if _is_model(annotation) and annotation not in seen:
        parts = tuple(field.annotation for field in annotation.model_fields.values())
    return any(
        isinstance(part, Plugin) or may_hold_secret(part, (*seen, annotation)) for part in parts
    )


def _is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def _children(parent: Any, key: str | int) -> list[Any]:
    if not _is_model(parent):
        return [argument for argument in get_args(parent) if argument is not ...][-1:]
    return [
        field.rebuild_annotation()
        for name, field in parent.model_fields.items()
        if key in (name, field.alias)
    ]


def _alternatives(annotation: Any, value: Any) -> Iterator[Any]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        for argument in arguments:
            yield from _alternatives(argument, value)
    elif origin is not Annotated:
        yield annotation
    elif plugin := next((a for a in arguments if isinstance(a, Plugin)), None):
        if isinstance(value, Mapping) and "type" in value:
            with suppress(ConfigError):
                yield plugin.settings_class(value)
                return
        if isinstance(value, Mapping):
            yield arguments[0]
    else:
        yield from _alternatives(arguments[0], value)
