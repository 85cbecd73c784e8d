"""Reads a file into YAML nodes that know where they stand.

PyYAML's own composer recurses without limit, keeps the last of two equal keys and guesses types
(`no` is false). This one is built on its parser's events, and leaves every scalar as text.
"""

import codecs
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from .diagnostics import Diagnostics, Location, MistakeError, SchemaError, Source, quoted

MAX_FILE_BYTES = 16 << 20
MAX_NESTING = 32
MAX_NODES = 500_000  # with every alias written out

_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NOT_TEXT = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True, eq=False)
class Text:
    location: Location
    value: str
    is_block: bool = False

    def locate(self, offset: int) -> Location:
        """Where `value[offset]` stands in the file, whatever quoting or folding was used."""
        source = self.location.source
        wanted = [c for c in self.value[: offset + 1] if not c.isspace()]
        line, column = self.location.line, self.location.column
        if self.is_block:
            line, column = line + 1, 0
        found = self.location
        for character in wanted:
            while line < len(source.lines) and source.lines[line].find(character, column) < 0:
                line, column = line + 1, 0
            if line >= len(source.lines):
                return self.location  # the character was written as an escape
            column = source.lines[line].find(character, column) + 1
            found = Location(source, line, column - 1)
        if offset >= len(self.value.rstrip()) and wanted:
            return Location(source, found.line, found.column + 1)
        return found


@dataclass(frozen=True, eq=False)
class Sequence:
    location: Location
    items: tuple["Node", ...]


@dataclass(frozen=True, eq=False)
class Mapping:
    location: Location
    keys: dict[str, Text]
    values: dict[str, "Node"]


Node = Text | Sequence | Mapping


def read_document(path: Path, diagnostics: Diagnostics, what: str = "schema") -> Node:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SchemaError(f"{path}: error: cannot read the {what}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise SchemaError(f"{path}:1:1: error: a {what} may be at most 16 MiB")
    text = _decode(str(path), data)
    source = Source.of(str(path), text)
    if control := _NOT_TEXT.search(text):
        message = f"the control character U+{ord(control[0]):04X} is not allowed"
        raise MistakeError(_locate_end(source, text[: control.start()]), message, "remove it")
    try:
        return _Composer(source, diagnostics).compose(text, what)
    except yaml.MarkedYAMLError as error:
        raise _explain(source, error) from None


def _decode(name: str, data: bytes) -> str:
    encoding = _encoding_of(data)
    try:
        return _normalize(data.decode(encoding))
    except UnicodeDecodeError as error:
        before = _normalize(error.object[: error.start].decode(encoding, "replace"), strip=False)
        source = Source.of(name, _normalize(data.decode(encoding, "replace")))
        message = f"the file is not valid {encoding.removesuffix('-sig').upper()}"
        raise MistakeError(_locate_end(source, before), message, "save it as UTF-8") from None


def _encoding_of(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # Without a mark, UTF-16 shows in the zero half of the first character, which is ASCII.
    if data[1:2] == b"\0":
        return "utf-16-le"
    return "utf-16-be" if data[:1] == b"\0" else "utf-8-sig"


def _normalize(text: str, *, strip: bool = True) -> str:
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return "\n".join(line.rstrip(" \t") if strip else line for line in lines)


def _locate_end(source: Source, prefix: str) -> Location:
    lines = Source.of("", prefix).lines
    return Location(source, len(lines) - 1, len(lines[-1]))


def _explain(source: Source, error: yaml.MarkedYAMLError) -> MistakeError:
    mark = error.problem_mark or error.context_mark
    location = Location(source, mark.line, mark.column) if mark else Location(source)
    line = source.lines[min(location.line, len(source.lines) - 1)]
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return MistakeError(location, "a tab is used to indent", "YAML indents with spaces only")
    if line.startswith("```"):
        return MistakeError(location, "a Markdown fence is not YAML", "remove the ``` lines")
    # The parser may notice only on the next line that such a space did not end a key.
    for number in range(max(location.line - 1, 0), min(location.line + 1, len(source.lines))):
        if space := re.search(r"[^\S \t]", source.lines[number]):
            message = f"U+{ord(space[0]):04X} looks like a space, but YAML does not take it for one"
            return MistakeError(Location(source, number, space.start()), message, "retype it")
    message = " ".join(filter(None, ["bad YAML:", error.problem, error.context]))
    hint = "check the indentation, and quote text that holds ': ' or starts with a symbol"
    return MistakeError(location, message, hint)


@dataclass
class _Open:
    """A collection whose end has not come yet."""

    location: Location
    anchor: str | None
    is_mapping: bool
    size_before: tuple[int, int]
    children: list[Node] = field(default_factory=list)


class _Composer:
    def __init__(self, source: Source, diagnostics: Diagnostics) -> None:
        self._source = source
        self._diagnostics = diagnostics
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._open = [_Open(Location(source), None, is_mapping=False, size_before=(0, 0))]
        self._nodes = 0
        self._characters = 0

    def compose(self, text: str, what: str) -> Node:
        for event in yaml.parse(text, Loader=_Parser):
            self._take(event)
        documents = self._open[0].children
        if not documents:
            hint = "start with the keys version" + (", namespace" * (what == "schema")) + " and ops"
            raise MistakeError(Location(self._source), f"the {what} is empty", hint)
        if documents[1:]:
            message = f"a {what} is one YAML document"
            raise MistakeError(documents[1].location, message, "remove the '---' above")
        return documents[0]

    def _take(self, event: Any) -> None:
        location = Location(self._source, event.start_mark.line, event.start_mark.column)
        if getattr(event, "tag", None) is not None:
            raise MistakeError(location, "YAML tags have no meaning here", "remove it, or quote it")
        size = (self._nodes, self._characters)
        if isinstance(event, yaml.ScalarEvent):
            if _NOT_TEXT.search(event.value):
                raise MistakeError(location, "the text escapes a control character", "remove it")
            self._grow(location, 1, len(event.value))
            self._add(Text(location, event.value, event.style in ("|", ">")), event.anchor, size)
        elif isinstance(event, yaml.AliasEvent):
            self._add_alias(location, event.anchor or "")
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self._open) > MAX_NESTING:
                raise MistakeError(location, f"nesting is limited to {MAX_NESTING} levels")
            self._grow(location, 1, 0)
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            self._open.append(_Open(location, event.anchor, is_mapping, size))
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = self._open.pop()
            self._add(self._close(closed), closed.anchor, closed.size_before)

    def _grow(self, location: Location, nodes: int, characters: int) -> None:
        self._nodes += nodes
        self._characters += characters
        if self._nodes > MAX_NODES or self._characters > MAX_FILE_BYTES:
            message = f"with its aliases written out, the schema passes {MAX_NODES} nodes or 16 MiB"
            raise MistakeError(location, message, "split it into several libraries")

    def _add(self, node: Node, anchor: str | None, size_before: tuple[int, int]) -> None:
        self._open[-1].children.append(node)
        if anchor is not None:
            nodes, characters = size_before
            self._anchors[anchor] = (node, self._nodes - nodes, self._characters - characters)

    def _add_alias(self, location: Location, anchor: str) -> None:
        if anchor not in self._anchors:
            message = f"no finished node above has the anchor {quoted(anchor)}"
            raise MistakeError(location, message, "quote text that starts with '*'")
        node, nodes, characters = self._anchors[anchor]
        self._grow(location, nodes, characters)
        self._open[-1].children.append(node)

    def _close(self, closed: _Open) -> Node:
        if not closed.is_mapping:
            return Sequence(closed.location, tuple(closed.children))
        mapping = Mapping(closed.location, {}, {})
        for key, value in zip(closed.children[::2], closed.children[1::2], strict=True):
            if not isinstance(key, Text):
                self._diagnostics.add(key.location, "a key must be plain text")
            elif first := mapping.keys.get(key.value):
                hint = f"it is also on line {first.location.line + 1}; keep one"
                self._diagnostics.add(key.location, f"duplicate key {quoted(key.value)}", hint)
            else:
                mapping.keys[key.value] = key
                mapping.values[key.value] = value
        if mapping.keys.pop("<<", None):
            self._merge(mapping, mapping.values.pop("<<"))
        return mapping

    def _merge(self, mapping: Mapping, merged: Node) -> None:
        for other in merged.items if isinstance(merged, Sequence) else (merged,):
            if not isinstance(other, Mapping):
                self._diagnostics.add(other.location, "'<<' merges only mappings")
                continue
            for name, key in other.keys.items():
                mapping.keys.setdefault(name, key)
                mapping.values.setdefault(name, other.values[name])
