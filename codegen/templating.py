"""Jinja, set up to fill templates for thousands of ops in a second.

Jinja's usual code sends each attribute and each call through several layers, which serve dicts
that pass for objects, sandboxes and HTML. These templates need none of that, so here `a.b`, `a[b]`
and `f(a)` mean what they do in Python. Calls take their arguments by position, and `a if test`
gives "" when the test fails.
"""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.bccache import Bucket
from jinja2.compiler import CodeGenerator, Frame, MacroRef


class _DirectCode(CodeGenerator):
    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:  # noqa: N802
        self.visit(node.node, frame)
        self.write(f".{node.attr}")

    def visit_Getitem(self, node: nodes.Getitem, frame: Frame) -> None:  # noqa: N802
        self.visit(node.node, frame)
        self.write("[")
        self.visit(node.arg, frame)
        self.write("]")

    def visit_Call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:  # noqa: N802
        if node.kwargs or node.dyn_args or node.dyn_kwargs or forward_caller:
            self.fail("a call takes only plain arguments, by position", node.lineno)
        self.visit(node.node, frame)
        self.write("(")
        for argument in node.args:
            self.visit(argument, frame)
            self.write(", ")
        self.write(")")

    def visit_CondExpr(self, node: nodes.CondExpr, frame: Frame) -> None:  # noqa: N802
        node.expr2 = node.expr2 or nodes.Const("", environment=self.environment)
        super().visit_CondExpr(node, frame)

    def macro_def(self, macro_ref: MacroRef, frame: Frame) -> None:
        # The function that Jinja has just written puts a default in the place of `missing`.
        self.write(f"environment.with_defaults(macro, (missing,) * {len(macro_ref.node.defaults)})")


class _Cache(jinja2.FileSystemBytecodeCache):
    """Keeps compiled templates where Python keeps this module, if it can write there."""

    def __init__(self) -> None:
        # Jinja notices a change to a template or to Python, but not one to the code that compiles.
        compiler = zlib.crc32(Path(__file__).read_bytes() + jinja2.__version__.encode())
        folder = Path(cache_from_source(__file__)).parent
        super().__init__(str(folder), f"%s.{sys.implementation.cache_tag}-{compiler:08x}.j2c")

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):  # whatever is wrong with the file, compiling again mends it
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        if not sys.dont_write_bytecode:
            with suppress(OSError):
                super().dump_bytecode(bucket)


class Environment(jinja2.Environment):
    code_generator_class = _DirectCode

    def __init__(self, folder: Path) -> None:
        super().__init__(
            loader=jinja2.FileSystemLoader(folder),
            bytecode_cache=_Cache(),
            autoescape=False,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
            optimized=False,  # folding constants takes longer than it saves
        )
        # Jinja's own take any value, where these take only text.
        self.filters.update(trim=str.strip, capitalize=str.capitalize, indent=_indent)

    @staticmethod
    def with_defaults(macro: Callable[..., str], defaults: tuple[Any, ...]) -> Callable[..., str]:
        macro.__defaults__ = defaults
        return macro


def _indent(text: str, width: int) -> str:
    """All but the first line, and those that are empty."""
    first, *others = text.split("\n")
    margin = " " * width
    return "\n".join([first, *[line and margin + line for line in others]])
