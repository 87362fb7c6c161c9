"""From a file or a mapping to validated settings: read, expand, override, validate."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from search_broker.model.errors import ConfigError
from search_broker.settings.overrides import apply_overrides
from search_broker.settings.schema import BrokerSettings
from search_broker.settings.tree import KeyPath, Problem, with_value
from search_broker.settings.values import paths_relative_to
from search_broker.settings.variables import Expansion
from search_broker.settings.wording import Origins, explain, path_of, unknown_key
from search_broker.settings.yaml_file import Document, read_yaml

SCRATCH_PREFIX = "x-"
"""Top-level keys that start with this are ignored, so anchors have somewhere to live."""


def load_file(path: str | os.PathLike[str]) -> BrokerSettings:
    """Read a YAML file. Raises one `ConfigError` that lists every problem."""
    file = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises on an unknown user)
    with paths_relative_to(file.parent):
        return _load(read_yaml(file))


def load_dict(mapping: Mapping[str, Any]) -> BrokerSettings:
    """Like `load_file`, with paths relative to the working directory."""
    return _load(Document(mapping))


def _load(document: Document) -> BrokerSettings:
    given = {} if document.values is None else document.values
    if not isinstance(given, Mapping):
        problem = Problem((), "the settings should be a mapping, with keys such as `backends`")
        raise ConfigError(Origins(document, given, {}, {}).report([problem]))

    expansion = Expansion()
    values = expansion.expand(
        {key: value for key, value in given.items() if not str(key).startswith(SCRATCH_PREFIX)}
    )
    overridden, overrides = apply_overrides(values, BrokerSettings.model_fields)
    # An override makes the file's value irrelevant, along with any variable that it lacks.
    unexpanded = [p for p in expansion.problems if not _is_within(p.path, *overrides)]
    # These never reach `BaseSettings`, which would take `_env_file` and the like as its options.
    unknown = [unknown_key((k,), values) for k in values if k not in BrokerSettings.model_fields]
    known = {key: value for key, value in values.items() if key in BrokerSettings.model_fields}

    settings, errors = _validate(known, document.spellings)
    problems = document.problems + unexpanded + unknown
    if settings is not None and not problems:
        return settings
    told = [problem.path for problem in unexpanded]
    problems += [p for p in explain(errors, overridden) if not _is_within(p.path, *told)]
    raise ConfigError(
        Origins(document, overridden, expansion.variables, overrides).report(problems)
    )


def _validate(
    values: dict[str, Any], spellings: Mapping[KeyPath, str]
) -> tuple[BrokerSettings | None, list[ErrorDetails]]:
    """Errors are returned, not raised: pydantic's exception holds the input, secrets included.

    Only the schema knows whether `2024` is a number or an index name. So where it asks for text,
    it is given the value as it was typed, and asked again.
    """
    try:
        return BrokerSettings(**values), []
    except ValidationError as failure:
        errors = failure.errors(include_url=False, include_input=False)
    wants_text = {path_of(e, values) for e in errors if e["type"] == "string_type"}
    respelt = wants_text & spellings.keys()
    if not respelt:
        return None, errors
    for path in respelt:
        values = with_value(values, path, spellings[path])
    return _validate(values, {p: text for p, text in spellings.items() if p not in respelt})


def _is_within(path: KeyPath, *sections: KeyPath) -> bool:
    return any(path[: len(section)] == section for section in sections)
