"""The forms that a key's value can take. Each reads a node, and states itself in JSON Schema."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from .diagnostics import MistakeError, quoted, suggest
from .document import Mapping, Node, Sequence, Text
from .syntax import Code

Json = dict[str, Any]
Value = TypeVar("Value")
Other = TypeVar("Other")


@dataclass(frozen=True)
class Form(Generic[Value]):
    read: Callable[[Node], Value]
    json: Json

    def then(self, convert: Callable[[Value], Other]) -> "Form[Other]":
        return Form(lambda node: convert(self.read(node)), self.json)


def as_mapping(node: Node, what: str) -> Mapping:
    if not isinstance(node, Mapping):
        raise MistakeError(node.location, f"{what} must be a mapping", "write 'key: value' lines")
    return node


def _text(node: Node) -> Text:
    if not isinstance(node, Text):
        message = (
            f"expected text, but found a {'list' if isinstance(node, Sequence) else 'mapping'}"
        )
        raise MistakeError(node.location, message, "quote text that starts with '[' or '{'")
    return node


def _code(node: Node) -> Code:
    text = _text(node)
    if not text.value.strip():
        raise MistakeError(text.location, "the expression is empty", "write one after the key")
    return Code(text)


# The loader takes every scalar for text, but an editor guesses types: to it `x: 0` is a number.
TEXT = Form(_text, {"type": ["string", "number", "boolean", "null"]})
CODE = Form(_code, {"type": ["string", "number", "boolean"], "pattern": r"\S"})
PROSE = TEXT.then(lambda text: text.value.strip())


def choice(what: str, words: Collection[str], guessed: Collection[object] = ()) -> Form[str]:
    """One of the words. `guessed` has the values that an editor takes some of them for."""

    def read(node: Node) -> str:
        word = PROSE.read(node)
        if word not in words:
            message = f"unknown {what} {quoted(word)}"
            raise MistakeError(node.location, message, suggest(word, words))
        return word

    return Form(read, {"enum": [*guessed, *words]})


FLAG = choice("truth value", ("true", "false", "True", "False"), (True, False)).then(
    lambda word: word.lower() == "true"
)


def one_or_more(item: Form[Value], *, if_empty: str = "") -> Form[tuple[Value, ...]]:
    """A list, or its only item. `if_empty` is the mistake that an empty one would be."""

    def read(node: Node) -> tuple[Value, ...]:
        items = node.items if isinstance(node, Sequence) else (node,)
        if if_empty and not items:
            raise MistakeError(node.location, if_empty, "list one, or remove the key")
        return tuple(map(item.read, items))

    listed = {"type": "array", "items": item.json} | ({"minItems": 1} if if_empty else {})
    return Form(read, {"anyOf": [item.json, listed]})
