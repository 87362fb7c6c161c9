"""The block of YAML or TOML that opens a file."""

import re
import tomllib
from collections.abc import Callable
from datetime import time
from typing import Any

import yaml

from search_broker.files.problems import Unreadable, quoted
from search_broker.indexing.reading.literals import spelt_by
from search_broker.model.kinds import WHOLE_NUMBERS
from search_broker.writing.records import DEEPEST

LARGEST = 128 << 10
"""In characters, with aliases written out. Every chunk of the file carries a copy."""

_OPENING = re.compile(r"\s*+(---|\+\+\+)[ \t]*(?=\n)")
_CLOSING = {
    "---": re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE),
    "+++": re.compile(r"^\+\+\+[ \t]*$", re.MULTILINE),
}
_HAS_KEY = re.compile(r"""(?:\s*+#.*+)*+\s*+(?:.++\n)*?["']?\w[\w .-]{0,40}["']? ?:\s""")
"""In the first paragraph, after any comments."""
_ALWAYS_TEXT = ("title", "aliases", "alias")

Warn = Callable[[str, int], None]
"""Takes a remark and its line."""


def read_front_matter(text: str, warn: Warn) -> tuple[dict[str, Any], int]:
    """Its fields, and where it ends. Two rules around anything but keys are just text."""
    opening = _OPENING.match(text)
    if not opening or not (closing := _CLOSING[opening[1]].search(text, opening.end())):
        return {}, 0
    block, line = text[opening.end() : closing.start()], opening[0].count("\n") + 1
    try:
        if len(block) > LARGEST:
            raise _too_large()
        fields = _toml(block) if opening[1] == "+++" else _Yaml(line, warn).read(block)
    except (Unreadable, RecursionError) as error:
        if opening[1] == "---" and not _HAS_KEY.match(block):
            return {}, 0
        problem = error if isinstance(error, Unreadable) else _too_deep()
        message = f"its front matter {problem}; mend it, or leave the file out with --exclude"
        raise Unreadable(message, line + (problem.line or 0)) from None
    return ({}, 0) if fields is None else (fields, closing.end())


def _too_large() -> Unreadable:
    return Unreadable(f"is, or expands to, more than {LARGEST:,} characters")


def _too_deep() -> Unreadable:
    return Unreadable(f"is nested more than {DEEPEST} deep")


def _toml(block: str) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = _from_toml(tomllib.loads(block, parse_float=spelt_by))
    except ValueError as error:
        reason, _, where = str(error).partition(" (at ")
        line = int(found[1]) - 1 if (found := re.match(r"line (\d+)", where)) else 0
        raise Unreadable(f"is not valid TOML: {reason}", line) from None
    return fields


def _from_toml(value: Any) -> Any:
    match value:
        case dict():
            return {key: _from_toml(item) for key, item in value.items()}
        case list():
            return list(map(_from_toml, value))
        case time():
            return value.isoformat()
        case int() if value not in WHOLE_NUMBERS:
            return str(value)
    return value


class _Yaml:
    """Builds values from nodes, since PyYAML's own would turn `no` into false and 007 into 7."""

    def __init__(self, first_line: int, warn: Warn) -> None:
        self._first_line, self._warn = first_line, warn
        self._size = 0

    def read(self, block: str) -> dict[str, Any] | None:
        try:
            node = yaml.compose(block, Loader=yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line if error.problem_mark else 0
            raise Unreadable(f"is not valid YAML: {error.problem}", line) from None
        except yaml.reader.ReaderError as error:
            line = block.count("\n", 0, error.position)
            raise Unreadable("has a control character", line) from None
        if node is None:  # Nothing, or what is either a comment or a heading.
            return None if block.startswith("\n\n") and block.strip() else {}
        return self._mapping(node, 0) if isinstance(node, yaml.MappingNode) else None

    def _value(self, node: yaml.Node, depth: int, is_text: bool = False) -> Any:
        self._size += 1 + (len(node.value) if isinstance(node, yaml.ScalarNode) else 0)
        if self._size > LARGEST:
            raise _too_large()
        if depth > DEEPEST:
            raise _too_deep()
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth)
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, depth + 1, is_text) for item in node.value]
        match node.tag.removeprefix("tag:yaml.org,2002:"):
            case "null":
                return None
            case "bool" if not is_text:
                return {"true": True, "false": False}.get(node.value.lower(), node.value)
            case "int" | "float" if not is_text:
                return spelt_by(node.value)
        return node.value

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for key, inner in node.value:
            line = key.start_mark.line
            if not isinstance(key, yaml.ScalarNode):
                raise Unreadable("is not valid YAML: a value such as {{this}} needs quotes", line)
            self._size += len(name := key.value)
            value = self._value(inner, depth + 1, not depth and name.lower() in _ALWAYS_TEXT)
            merged = value if isinstance(value, list) else [value]
            if name == "<<" and all(isinstance(each, dict) for each in merged):
                for each in reversed(merged):
                    inherited |= each
                continue
            if fields.get(name, value) != value:
                self._warn(f"{quoted(name)} is repeated: the last is kept", self._first_line + line)
            fields[name] = value
        return inherited | fields
