"""Reads a file into YAML nodes that know where they stand.

PyYAML's own composer recurses without limit, keeps the last of two equal keys and guesses types
(`no` is false). This one is built on its parser's events, and leaves every scalar as text.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from .diagnostics import Diagnostics, Location, MistakeError, Source, quoted
from .source import MAX_FILE_BYTES, NOT_TEXT, read_source

MAX_NESTING = 32
MAX_NODES = 200_000  # with every alias written out

_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NO_TAGS = ("YAML tags have no meaning here", "remove it, or quote it")
_BACKSLASHES = "inside double quotes a backslash starts an escape; use single quotes"
# Of bad YAML. Each pattern ends where the cause starts.
_USUAL_CAUSES = (
    (r"^[ -]*+(?=\t)", "a tab is used to indent", "YAML indents with spaces only"),
    (r"^(?=```)", "a Markdown fence is not YAML", "remove the ``` lines"),
    (r"^(?=<{7}|={7}|>{7})", "this marks a merge conflict", "resolve it"),
    (r"^[ -]*+\w++:(?=[!-~])", "a key needs a space after ':'", "add one"),
    (r"^[ -]*+\w*+:?(?=[^\x00-\x7f])", "YAML takes this character for text", "retype it"),
)


@dataclass(eq=False)
class Text:
    location: Location
    value: str
    style: str | None = None  # the quote, or the mark of a block
    last_line: int = 0

    def locate(self, offset: int) -> Location:
        """Where `value[offset]` stands in the file, whatever quoting or folding was used."""
        places = self._places
        if not places:
            return self.location
        line, column = places[min(offset, len(places) - 1)]
        return Location(self.location.source, line, column + (offset >= len(places)))

    @cached_property
    def _places(self) -> list[tuple[int, int]]:
        """Those of the characters up to the last visible one, or to one that is an escape."""
        source, line, column = self.location
        lines = source.lines[line : self.last_line + 1]
        row, column = (1, 0) if self.style in ("|", ">") else (0, column + bool(self.style))
        places: list[tuple[int, int]] = []
        for character in self.value.rstrip():
            if not character.isspace():
                while row < len(lines) and (column := lines[row].find(character, column) + 1) == 0:
                    row += 1
                if row >= len(lines):
                    break
            places.append((line + row, max(column - 1, 0)))
        return places


@dataclass(eq=False)
class Sequence:
    location: Location
    items: tuple["Node", ...]


@dataclass(eq=False)
class Mapping:
    location: Location
    keys: dict[str, Text]
    values: dict[str, "Node"]


Node = Text | Sequence | Mapping


def read_document(path: Path, diagnostics: Diagnostics, what: str = "schema") -> Node:
    source = read_source(path, what)
    text = "\n".join(source.lines)
    # The parser would compare each of these with all the others before it gave any event.
    if (directive := f"\n{text}".find("\n%TAG")) >= 0:
        raise MistakeError(Location(source, text.count("\n", 0, directive)), *_NO_TAGS)
    try:
        return _Composer(source, diagnostics, what).compose(text)
    except yaml.MarkedYAMLError as error:
        raise _explain(source, error) from None
    except (ValueError, OverflowError):
        raise MistakeError(Location(source), "bad YAML: an escape is no character") from None


def _explain(source: Source, error: yaml.MarkedYAMLError) -> MistakeError:
    mark = error.problem_mark or error.context_mark
    location = Location(source, mark.line, mark.column) if mark else Location(source)
    # The parser may notice only a few lines later that something did not end a key.
    last = min(location.line, len(source.lines) - 1)
    first = min(error.context_mark.line, last) if error.context_mark else last
    for number in dict.fromkeys((last, first, max(last - 1, 0))):
        for pattern, message, hint in _USUAL_CAUSES:
            if found := re.search(pattern, source.lines[number]):
                return MistakeError(Location(source, number, found.end()), message, hint)
    message = " ".join(filter(None, ["bad YAML:", error.problem, error.context]))
    hint = "check the indentation, and quote text that holds ': ' or starts with a symbol"
    return MistakeError(location, message, _BACKSLASHES if "escape" in message else hint)


@dataclass
class _Open:
    """A collection whose end has not come yet."""

    location: Location
    anchor: str | None
    is_mapping: bool
    size_before: tuple[int, int]
    children: list[Node] = field(default_factory=list)


class _Composer:
    def __init__(self, source: Source, diagnostics: Diagnostics, what: str) -> None:
        self._source = source
        self._diagnostics = diagnostics
        self._what = what
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._open = [_Open(Location(source), None, is_mapping=False, size_before=(0, 0))]
        self._nodes = 0
        self._characters = 0

    def compose(self, text: str) -> Node:
        handlers = {
            yaml.ScalarEvent: self._add_text,
            yaml.AliasEvent: self._add_alias,
            yaml.MappingStartEvent: self._begin,
            yaml.SequenceStartEvent: self._begin,
            yaml.MappingEndEvent: self._end,
            yaml.SequenceEndEvent: self._end,
        }
        for event in iter(_Parser(text).get_event, None):
            if handle := handlers.get(type(event)):
                handle(event)
        # A '---' with nothing after it makes a document of empty text.
        documents = [d for d in self._open[0].children if not isinstance(d, Text) or d.value]
        if not documents:
            keys = "version, namespace and ops" if self._what == "schema" else "version and ops"
            message = f"the {self._what} is empty"
            raise MistakeError(Location(self._source), message, f"start with the keys {keys}")
        if documents[1:]:
            message = f"a {self._what} is one YAML document"
            raise MistakeError(documents[1].location, message, "remove the '---' above")
        return documents[0]

    def _add_text(self, event: Any) -> None:
        size, value, style = (self._nodes, self._characters), event.value, event.style
        location = self._grow(event, 1, len(value))
        if event.tag is not None:
            raise MistakeError(location, *_NO_TAGS)
        if style == '"' and NOT_TEXT.search(value):
            raise MistakeError(location, "the text escapes a control character", _BACKSLASHES)
        self._add(Text(location, value, style, event.end_mark.line), event.anchor, size)

    def _begin(self, event: Any) -> None:
        size = (self._nodes, self._characters)
        location = self._grow(event, 1, 0)
        if event.tag is not None:
            raise MistakeError(location, *_NO_TAGS)
        if len(self._open) > MAX_NESTING:
            raise MistakeError(location, f"nesting is limited to {MAX_NESTING} levels")
        is_mapping = isinstance(event, yaml.MappingStartEvent)
        self._open.append(_Open(location, event.anchor, is_mapping, size))

    def _end(self, _: Any) -> None:
        closed = self._open.pop()
        self._add(self._close(closed), closed.anchor, closed.size_before)

    def _grow(self, event: Any, nodes: int, characters: int) -> Location:
        """Counts what the event adds, and returns its place."""
        mark = event.start_mark
        location = Location(self._source, mark.line, mark.column)
        self._nodes += nodes
        self._characters += characters
        if self._nodes > MAX_NODES or self._characters > MAX_FILE_BYTES:
            limits = f"{MAX_NODES} nodes or 16 MiB"
            message = f"with its aliases written out, the {self._what} passes {limits}"
            raise MistakeError(location, message, "split it")
        return location

    def _add(self, node: Node, anchor: str | None, size_before: tuple[int, int]) -> None:
        self._open[-1].children.append(node)
        if anchor is not None:
            nodes, characters = size_before
            self._anchors[anchor] = (node, self._nodes - nodes, self._characters - characters)

    def _add_alias(self, event: Any) -> None:
        node, nodes, characters = self._anchors.get(event.anchor, (None, 0, 0))
        location = self._grow(event, nodes, characters)
        if node is None:
            message = f"no finished node above has the anchor {quoted(event.anchor)}"
            raise MistakeError(location, message, "quote text that starts with '*'")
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
