"""The reference tables: one for the top level, each kind of plug-in, and each plug-in."""

import json
from collections.abc import Iterator
from typing import Any

from search_broker.settings.reference.catalogue import Catalogue, Schema, name_of
from search_broker.settings.remote import RemoteSettings
from search_broker.settings.schema import BrokerSettings

_TYPE_NAMES = {"string": "text", "object": "mapping", "array": "list"}
_FORMAT_NAMES = {"password": "secret", "path": "path"}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def markdown(catalogue: Catalogue) -> str:
    return "\n\n".join(_blocks(catalogue)) + "\n"


def _blocks(catalogue: Catalogue) -> Iterator[str]:
    definitions = catalogue.definitions
    top = definitions[catalogue.names[BrokerSettings]]
    remote = definitions[catalogue.names[RemoteSettings]]
    yield from ("## Top level", _table(top, definitions))
    yield from ("## Connections", _prose(remote), _table(remote, definitions))

    for kind, base in dict(_plugin_bases(top, definitions)).items():
        yield from (f"## {kind.capitalize()}", _prose(base), _table(base, definitions))
        for type_name, model in catalogue.plugins.get(kind, {}).items():
            section = definitions[catalogue.names[model]]
            inherited = base["properties"]
            yield f"### `{type_name}`"
            yield from filter(None, [_prose(section)])
            if issubclass(model, RemoteSettings):
                inherited = inherited | remote["properties"]
                yield "It also takes the [connection settings](#connections)."
            own = {k: v for k, v in section["properties"].items() if v != inherited.get(k)}
            if own:
                yield _table(section | {"properties": own}, definitions)


def _plugin_bases(schema: Any, definitions: dict[str, Schema]) -> Iterator[tuple[str, Schema]]:
    if isinstance(schema, dict):
        if "x-plugin" in schema:
            yield schema["x-plugin"], definitions[name_of(schema)]
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            yield from _plugin_bases(part, definitions)


def _table(section: Schema, definitions: dict[str, Schema]) -> str:
    rows = [("Key", "Type", "Default", "Meaning"), ("---",) * 4, *_rows(section, definitions)]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows
    )


def _rows(
    section: Schema, definitions: dict[str, Schema], prefix: str = ""
) -> Iterator[tuple[str, str, str, str]]:
    """A row for each setting. A nested section's follow it, with dotted keys."""
    for key, setting in section.get("properties", {}).items():
        default = "required" if key in section.get("required", ()) else _default(setting)
        meaning = " ".join(_prose(setting).split())
        yield f"`{prefix}{key}`", _type(setting, definitions), default, meaning
        for form in _forms(setting):
            if "$ref" in form and "x-plugin" not in form:
                yield from _rows(definitions[name_of(form)], definitions, f"{prefix}{key}.")


def _forms(setting: Schema) -> list[Schema]:
    forms = setting.get("anyOf") or setting.get("oneOf") or [setting]
    return [form for form in forms if form.get("type") != "null"]


def _type(setting: Schema, definitions: dict[str, Schema]) -> str:
    return " or ".join(dict.fromkeys(_name(form, definitions) for form in _forms(setting)))


def _name(form: Schema, definitions: dict[str, Schema]) -> str:
    if "x-plugin" in form:
        return f"[{form['x-plugin']}](#{form['x-plugin']})"
    if "$ref" in form:
        target = definitions[name_of(form)]
        return _name(target, definitions) if "enum" in target else "section"
    if "enum" in form or "const" in form:
        return ", ".join(map(_code, form.get("enum") or [form["const"]]))
    if special := form.get("x-kind") or _FORMAT_NAMES.get(form.get("format", "")):
        return str(special)
    name = _TYPE_NAMES.get(form.get("type", ""), form.get("type", "any"))
    if isinstance(part := form.get("items") or form.get("additionalProperties"), dict) and part:
        return f"{name} of {_type(part, definitions)}"
    bounds = ", ".join(f"{sign} {form[key]:g}" for key, sign in _BOUNDS.items() if key in form)
    return f"{name} {bounds}".strip()


def _default(setting: Schema) -> str:
    default = setting.get("default")
    return "" if default in (None, "", [], {}) else _code(default)


def _code(value: Any) -> str:
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _prose(schema: Schema) -> str:
    return str(schema.get("description", ""))
