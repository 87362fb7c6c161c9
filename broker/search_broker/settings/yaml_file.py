"""Reads a YAML file into plain data, remembering the line and spelling of each value.

Only what JSON would call a number, a boolean or null is typed. YAML 1.1 would also turn `no` into
false, `0123` into 83 and `12:30` into 750.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from search_broker.model.errors import ConfigError
from search_broker.settings.tree import MAX_DEPTH, MAX_VALUES, KeyPath, Problem

MAX_BYTES = 256 << 10

_UNQUOTED = "unquoted"
_STANDARD_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {_UNQUOTED} | {_STANDARD_TAG + name for name in ("int", "float", "bool", "null")}
_TAGS = _TYPED_TAGS | {_STANDARD_TAG + name for name in ("str", "seq", "map")}
_CONSTANTS = {"true": True, "false": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]{0,30})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")


@dataclass
class Document:
    values: Any = None
    file: Path | None = None
    lines: dict[KeyPath, int] = field(default_factory=dict)
    spellings: dict[KeyPath, str] = field(default_factory=dict)
    """How each number and boolean was typed, in case the setting turns out to want text."""
    problems: list[Problem] = field(default_factory=list)


def read_yaml(file: Path) -> Document:
    source = _read(file)
    document = Document(file=file)
    try:
        if root := yaml.compose(source, _Composer):
            document.values = _Builder(document).build(root, ())
        return document
    except yaml.MarkedYAMLError as error:
        message = _describe_syntax_error(error, source)
    except yaml.reader.ReaderError as error:
        line = source.count(b"\n", 0, error.position) + 1
        message = f"{line}: the file should be UTF-8 text, without control characters"
    # Raised out here, because PyYAML's exception holds the source and so perhaps a secret.
    raise ConfigError(f"{file}:{message}")


def _read(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            source = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{file}: cannot be read: {error.strerror}") from None
    if len(source) > MAX_BYTES:
        raise ConfigError(f"{file}: is over {MAX_BYTES >> 10}KB, too large to be a settings file")
    return source


class _Refusal(yaml.MarkedYAMLError):
    """Valid YAML that no settings file needs."""

    def __init__(self, problem: str, mark: Any) -> None:
        super().__init__(problem=problem, problem_mark=mark)


class _Limits:
    def __init__(self) -> None:
        self._values = 0

    def count(self, depth: int, mark: Any) -> None:
        self._values += 1
        if depth > MAX_DEPTH:
            raise _Refusal(f"is nested over {MAX_DEPTH} levels deep, or contains itself", mark)
        if self._values > MAX_VALUES:
            raise _Refusal(f"has over {MAX_VALUES:,} values, counting those of aliases", mark)


class _Composer(yaml.BaseLoader):
    """Parses to nodes and no further, so no tag can ever construct an object."""

    def __init__(self, source: bytes) -> None:
        super().__init__(source)
        self._limits = _Limits()
        self._depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._limits.count(self._depth, self.get_mark())
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is yaml.ScalarNode and implicit[0]:
            return _UNQUOTED
        return super().resolve(kind, value, implicit)


class _Builder:
    """Turns nodes into values. Each use of an alias is a copy with a path of its own."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._limits = _Limits()

    def build(self, node: yaml.Node, path: KeyPath) -> Any:
        self._limits.count(len(path), node.start_mark)
        if node.tag not in _TAGS:
            raise _Refusal(
                "tags are not supported: quote a value that starts with !", node.start_mark
            )
        if isinstance(node, yaml.MappingNode):
            entries = self._entries(node, path, len(path)).items()
            return {name: self._child(value, (*path, name), key) for name, (key, value) in entries}
        if isinstance(node, yaml.SequenceNode):
            return [self._child(item, (*path, i), item) for i, item in enumerate(node.value)]
        value = _typed(node.value) if node.tag in _TYPED_TAGS else node.value
        if isinstance(value, int | float):
            self._document.spellings[path] = node.value
        return value

    def _child(self, node: yaml.Node, path: KeyPath, starts_at: yaml.Node) -> Any:
        self._document.lines[path] = _line(starts_at)
        return self.build(node, path)

    def _entries(
        self, mapping: yaml.Node, path: KeyPath, depth: int
    ) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's keys and values by name, with those that `<<` brings in."""
        self._limits.count(depth, mapping.start_mark)
        if not isinstance(mapping, yaml.MappingNode):
            raise _Refusal("<< takes a mapping, or a list of mappings", mapping.start_mark)
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in mapping.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _Refusal(
                    'a key should be text: quote a value such as "{{query}}"', key.start_mark
                )
            if key.value == "<<" and key.tag == _UNQUOTED:
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    for name, entry in self._entries(source, path, depth + 1).items():
                        self._limits.count(depth, key.start_mark)
                        merged.setdefault(name, entry)
            elif key.value in own:
                message = f"duplicate key, first set on line {_line(own[key.value][0])}"
                self._document.problems.append(Problem((*path, key.value), message, _line(key)))
            else:
                own[key.value] = key, value
        return merged | own


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _typed(text: str) -> Any:
    if text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text


def _describe_syntax_error(error: yaml.MarkedYAMLError, source: bytes) -> str:
    """`line: what is wrong`, without a character of the source."""
    mark = error.problem_mark or error.context_mark
    assert mark is not None
    problem, context = error.problem or "", error.context or ""
    if isinstance(error, _Refusal):
        return f"{mark.line + 1}: {problem}"
    if r"'\t'" in problem:
        advice = "YAML does not allow a tab here: use spaces"
    elif "'`'" in problem:
        advice = "nothing can start with a backtick: remove any Markdown fence, or quote the value"
    elif "\N{NO-BREAK SPACE}".encode() in b"".join(source.splitlines()[: mark.line + 1][-2:]):
        advice = "a no-break space, as pasted from a web page, is nearby: use plain spaces"
    elif "flow" in context and "'{'" in problem:
        advice = 'inside { } or [ ], a variable needs quotes: "${NAME}"'
    elif "undefined alias" in problem:
        advice = "no anchor has this name: define it first, or quote a value that starts with *"
    elif "single document" in context:
        advice = "a second document starts here, but a settings file holds one"
    elif "duplicate anchor" in context:
        advice = "an earlier anchor has the same name"
    elif "escape" in problem:
        advice = "unknown escape sequence: put a value with backslashes in single quotes"
    elif error.context_mark and "quoted scalar" in context:
        advice = f"the quote opened on line {error.context_mark.line + 1} is not closed"
    elif error.context_mark and "flow" in context:
        advice = (
            f"expected a comma, or the end of the bracket on line {error.context_mark.line + 1}"
        )
    elif error.context_mark and "simple key" in context:
        mark, advice = error.context_mark, "expected `key: value`, with a space after the colon"
    else:
        advice = "check the indentation, and quote any value that has `: ` or starts with a symbol"
    return f"{mark.line + 1}: invalid YAML at column {mark.column + 1}: {advice}"
