"""Parses the Python expressions of a schema. They are never evaluated."""

import ast
import warnings
from dataclasses import dataclass
from functools import cached_property

from .diagnostics import Location, MistakeError
from .document import Text

MAX_DEPTH = 200
MAX_LENGTH = 1 << 16


@dataclass(frozen=True, eq=False)
class Code:
    """An expression as it was written. It is parsed when first needed."""

    text: Text

    @cached_property
    def line(self) -> str:
        return self.text.value.replace("\n", " ").strip()

    @cached_property
    def tree(self) -> ast.expr:
        too_deep = MistakeError(
            self.text.location,
            f"an expression is limited to a depth of {MAX_DEPTH} and {MAX_LENGTH} characters",
            "split it into several ops",
        )
        if len(self.line) > MAX_LENGTH:
            raise too_deep
        if "#" in self.line and not set(self.line) & set("'\""):
            message = "a comment inside an expression would hide the lines after it"
            raise MistakeError(self._locate_character(self.line.index("#")), message, "move it out")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self.line, mode="eval").body
        except (RecursionError, MemoryError):
            raise too_deep from None
        except SyntaxError as error:
            if "too many nested" in error.msg:
                raise too_deep from None
            location = self._locate_character(error.offset - 1 if error.offset else len(self.line))
            message = f"cannot read the expression: {error.msg}"
            raise MistakeError(location, message, "use Python's expression syntax") from None
        if _depth(tree) > MAX_DEPTH:
            raise too_deep
        return tree

    def locate(self, node: ast.expr | ast.keyword) -> Location:
        return self._locate_character(len(self.line.encode()[: node.col_offset].decode()))

    def excerpt(self, node: ast.expr) -> str:
        return self.line.encode()[node.col_offset : node.end_col_offset].decode()

    def _locate_character(self, offset: int) -> Location:
        indent = len(self.text.value) - len(self.text.value.lstrip())
        return self.text.locate(indent + offset)


def _depth(tree: ast.expr) -> int:
    level: list[ast.AST] = [tree]
    depth = 0
    while level:
        depth += 1
        children = (child for node in level for child in ast.iter_child_nodes(node))
        level = [child for child in children if isinstance(child, ast.expr | ast.keyword)]
    return depth
