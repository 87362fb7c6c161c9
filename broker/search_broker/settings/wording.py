"""Words problems for the person who has to fix them, and keeps secrets out of the words."""

import json
import re
from dataclasses import dataclass
from typing import Any

from pydantic_core import ErrorDetails

from search_broker.settings.declared import keys_of, may_hold_secret, types_at
from search_broker.settings.spelling import closest, suggest
from search_broker.settings.tree import ABSENT, KeyPath, Problem, value_at
from search_broker.settings.url import Url
from search_broker.settings.yaml_file import Document

_MAX_PROBLEMS = 20
_MAX_VALUE_LENGTH = 80

_MAPPING = "should be a mapping of `key: value` lines"
_PLAINER = {
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
    "list_type": "should be a list",
    "tuple_type": "should be a list",
    "string_type": "should be text",
    "bool_type": "should be true or false",
    "bool_parsing": "should be true or false",
    "float_type": "should be a number",
    "float_parsing": "should be a number",
    "int_type": "should be a whole number",
    "int_parsing": "should be a whole number",
    "int_from_float": "should be a whole number",
}


def path_of(error: ErrorDetails, values: Any) -> KeyPath:
    """Where an error is, without the labels that pydantic adds for the branches of a union."""
    path: KeyPath = ()
    for key in error["loc"]:
        if value_at(values, (*path, key)) is not ABSENT:
            path += (key,)
    return (*path, error["loc"][-1]) if error["type"] == "missing" else path


def explain(errors: list[ErrorDetails], values: Any) -> list[Problem]:
    problems = [_explain(error, values) for error in errors]
    # A misspelt key is one mistake, not an unknown key and a missing one.
    misspelt = {
        (*path[:-1], closest(str(path[-1]), keys_of(types_at(values, path[:-1]))))
        for error, (path, *_) in zip(errors, problems, strict=True)
        if error["type"] == "extra_forbidden"
    }
    return [p for p in problems if p.path not in misspelt or value_at(values, p.path) is not ABSENT]


def unknown_key(path: KeyPath, values: Any) -> Problem:
    known = keys_of(types_at(values, path[:-1]))
    guess = closest(_key(path[-1]), known)
    hint = f"Did you mean {guess!r}?" if guess else suggest("", known, "Known keys")
    return Problem(path, f"unknown key. {hint}")


def _explain(error: ErrorDetails, values: Any) -> Problem:
    path = path_of(error, values)
    if error["type"] == "extra_forbidden":
        return unknown_key(path, values)
    if error["type"] == "missing":
        return Problem(path, "is missing")
    if value_at(values, path) is None:
        return Problem(path, "is missing: the key has no value")
    message = re.sub(r"^(Value error, |(Input|String|List) (?=should))", "", error["msg"])
    return Problem(path, _PLAINER.get(error["type"], message), shows_value=True)


@dataclass
class Origins:
    """Where each value came from, which decides how a problem with it is told."""

    document: Document
    values: Any
    """After expansion and overrides."""
    variables: dict[KeyPath, list[str]]
    overrides: dict[KeyPath, str]

    def report(self, problems: list[Problem]) -> str:
        in_file_order = sorted(problems, key=lambda p: p.line or self._line(p.path) or 0)
        lines = list(dict.fromkeys(map(self._describe, in_file_order)))
        if len(lines) == 1:
            return lines[0]
        if len(lines) > _MAX_PROBLEMS:
            shown = [*lines[:_MAX_PROBLEMS], f"and {len(lines) - _MAX_PROBLEMS} more"]
        else:
            shown = lines
        return "\n  ".join([f"{len(lines)} problems in the settings:", *shown])

    def _describe(self, problem: Problem) -> str:
        subject = "".join(f"[{k}]" if isinstance(k, int) else f".{_key(k)}" for k in problem.path)
        subject = subject.removeprefix(".")
        message = problem.message + self._section_meant(problem.path)
        if problem.shows_value:
            if self._is_safe_to_show(problem.path):
                subject += f" = {self._spell(problem.path)}"
            if self._override(problem.path) is None and problem.path in self.variables:
                names = ", ".join(f"${{{name}}}" for name in self.variables[problem.path])
                subject += f" (from {names})"
        return ": ".join(filter(None, [self._place(problem), subject, message]))

    def _section_meant(self, path: KeyPath) -> str:
        """An override that misspells a backend's name makes up a new one, which has no type."""
        if path[-1:] != ("type",) or self._override(path) is None:
            return ""
        siblings = value_at(self.document.values, path[:-2])
        if not isinstance(siblings, dict) or path[-2] in siblings:
            return ""
        guess = closest(str(path[-2]), map(str, siblings))
        return f". Did you mean {guess!r} instead of {path[-2]!r}?" if guess else ""

    def _place(self, problem: Problem) -> str | None:
        if problem.line is None and (variable := self._override(problem.path)):
            return f"environment variable {variable}"
        if self.document.file is None:
            return None
        line = problem.line or self._line(problem.path)
        return f"{self.document.file}:{line}" if line else str(self.document.file)

    def _line(self, path: KeyPath) -> int | None:
        """A missing key is placed at the section that lacks it."""
        while path and path not in self.document.lines:
            path = path[:-1]
        return self.document.lines.get(path)

    def _override(self, path: KeyPath) -> str | None:
        """The variable that set this value, or made up the section that it belongs to."""
        for target, variable in reversed(self.overrides.items()):
            if path[: len(target)] == target:
                return variable
        for length in range(len(path), 0, -1):
            section = path[:length]
            if value_at(self.document.values, section) is not ABSENT:
                break
            for target, variable in self.overrides.items():
                if target[:length] == section:
                    return variable
        return None

    def _is_safe_to_show(self, path: KeyPath) -> bool:
        value, types = value_at(self.values, path), types_at(self.values, path)
        if not isinstance(value, str | int | float) or not types:
            return False
        if any(map(may_hold_secret, types)):
            return False
        text = str(value)
        if re.search(r"@|\?|://[^/]*:(?![0-9]+(/|$))|-----BEGIN|PRIVATE", text):
            return False  # Credentials in a URL, however malformed, or a pasted key.
        from_environment = path in self.variables or self._override(path) is not None
        return not (from_environment and (Url in types or "://" in text))

    def _spell(self, path: KeyPath) -> str:
        text = json.dumps(value_at(self.values, path), ensure_ascii=False)
        return text if len(text) <= _MAX_VALUE_LENGTH else text[:_MAX_VALUE_LENGTH] + "…"


def _key(key: str | int) -> str:
    """A key, cut short where a missing space (`{password:abc}`) has made the value part of it."""
    name = re.sub(r"(?s)([:=]|(?<=\S) ).+", r"\1…", str(key))
    return name if name.isprintable() else ascii(name)
