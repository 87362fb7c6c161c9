"""`${VAR}` and `${VAR:-default}`.

They are expanded after parsing and only once, so whatever a variable holds stays one value: it
can neither add keys nor pull in another variable.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from search_broker.model.errors import ConfigError
from search_broker.settings.spelling import closest
from search_broker.settings.tree import MAX_DEPTH, MAX_VALUES, KeyPath, Problem

_REFERENCE = re.compile(
    r"""
      (?P<escaped> \$\$\{ )
    | \$\{ (?P<name> [A-Za-z_][A-Za-z0-9_]* ) (?: :- (?P<default> (?: (?!\$\{) [^}] )* ) )? \}
    | \$\{
    """,
    re.VERBOSE,
)


@dataclass
class Expansion:
    """Expands one tree of values, and remembers what happened where."""

    variables: dict[KeyPath, list[str]] = field(default_factory=dict)
    """The variables whose contents went into each value."""
    problems: list[Problem] = field(default_factory=list)
    _seen: int = 0

    def expand(self, value: Any, path: KeyPath = ()) -> Any:
        """A copy of `value`, expanded. Keys are left alone."""
        self._seen += 1
        if len(path) > MAX_DEPTH or self._seen > MAX_VALUES:
            raise ConfigError("the settings are too large, nested too deeply or contain themselves")
        match value:
            case str():
                return _REFERENCE.sub(lambda match: self._replace(match, path), value)
            case Mapping():
                return {str(k): self.expand(item, (*path, str(k))) for k, item in value.items()}
            case list() | tuple():
                return [self.expand(item, (*path, i)) for i, item in enumerate(value)]
        return value

    def _replace(self, reference: re.Match[str], path: KeyPath) -> str:
        if reference["escaped"]:
            return "${"
        name, default = reference["name"], reference["default"]
        if name is None:
            message = "a variable is written ${NAME} or ${NAME:-default}, and a literal ${ as $${"
        elif default is not None and not os.environ.get(name):
            return default
        elif name in os.environ:
            self.variables.setdefault(path, []).append(name)
            return os.environ[name]
        else:
            message = f"the environment variable {name} is not set"
            if guess := closest(name, os.environ, likeness=0.85):
                message += f". Did you mean {guess}?"
        self.problems.append(Problem(path, message))
        return reference[0]
