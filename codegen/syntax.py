"""Parses the Python expressions of a schema. They are never evaluated."""

import ast
import re
import warnings
from dataclasses import dataclass
from functools import cached_property

from .diagnostics import LimitError, Location, MistakeError
from .document import Text

MAX_DEPTH = 200
MAX_LENGTH = 1 << 16  # also of a signature

_NOT_LEVELS = (ast.expr_context, ast.operator, ast.unaryop, ast.boolop, ast.cmpop)
_BEFORE_COMMENT = re.compile(r"""(?:[^#"']|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')*(?=#)""")


@dataclass(frozen=True, eq=False)
class Code:
    """An expression as it was written. It is parsed when first needed."""

    text: Text

    @cached_property
    def line(self) -> str:
        return self.text.value.replace("\n", " ").replace("\r", " ").strip()

    @cached_property
    def tree(self) -> ast.expr:
        line = self.line
        if len(line) > MAX_LENGTH:
            raise self._too_large()
        if "#" in line and (before := _BEFORE_COMMENT.match(line)):
            message = "a comment inside an expression would hide the lines after it"
            raise MistakeError(self._locate_character(before.end()), message, "move it out")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(line, mode="eval").body
        except (RecursionError, MemoryError):
            raise self._too_large() from None
        except SyntaxError as error:
            raise self._explain(error) from None
        # Each level takes a character at least.
        if len(line) > MAX_DEPTH and _depth(tree) > MAX_DEPTH:
            raise self._too_large()
        return tree

    def locate(self, node: ast.expr | ast.keyword) -> Location:
        return self._locate_character(len(self.line.encode()[: node.col_offset].decode()))

    def excerpt(self, node: ast.expr) -> str:
        return self.line.encode()[node.col_offset : node.end_col_offset].decode()

    def _too_large(self) -> LimitError:
        message = f"an expression is limited to a depth of {MAX_DEPTH} and {MAX_LENGTH} characters"
        return LimitError(self.text.location, message, "split it into several ops")

    def _explain(self, error: SyntaxError) -> MistakeError:
        if "too many nested" in error.msg:
            return self._too_large()
        hint = "use Python's expression syntax"
        if "never closed" in error.msg and not self.text.style:
            hint = "close it; inside YAML's braces or brackets, text with commas needs quotes"
        location = self._locate_character(error.offset - 1 if error.offset else len(self.line))
        return MistakeError(location, f"cannot read the expression: {error.msg}", hint)

    def _locate_character(self, offset: int) -> Location:
        indent = len(self.text.value) - len(self.text.value.lstrip())
        return self.text.locate(indent + offset)


def _depth(tree: ast.expr) -> int:
    level: list[ast.AST] = [tree]
    depth = 0
    while level:
        depth += 1
        children = (child for node in level for child in ast.iter_child_nodes(node))
        level = [child for child in children if not isinstance(child, _NOT_LEVELS)]
    return depth
