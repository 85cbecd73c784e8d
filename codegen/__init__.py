"""The generator: a schema goes in, and C++, Python stubs and a reference come out.

document.py      file -> YAML nodes with their places
load.py          nodes -> entries (entry.py, signature.py), by the tables of keys.py
library.py       entries -> ops (model.py), through bodies.py, formula.py and gradients.py
rendering.py     ops -> text, through templates/
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .diagnostics import Diagnostics, SchemaError
from .entry import Schema
from .library import compile_library
from .load import load_schema
from .model import Library, Op
from .output import write_files
from .rendering import entry_at, render_library

__all__ = ["Library", "Op", "SchemaError", "entry_at", "load_library", "render", "write_files"]

_RECURSION_LIMIT = 5000  # each of an expression's 200 levels takes several frames


def load_library(path: Path, builtins: Path | None) -> Library:
    """Reads and checks a schema, or raises SchemaError with all of its mistakes.

    `builtins` is the schema of the built-in ops, or None if `path` is that schema.
    """
    diagnostics = Diagnostics()
    library = Library("", ())
    with _deep_recursion(), diagnostics.attempt():
        known: Schema | None = None
        if builtins and not (path.is_file() and _same_text(path, builtins)):
            known = load_schema(builtins, diagnostics, is_builtin=True)
        schema = load_schema(path, diagnostics, is_builtin=known is None)
        library = compile_library(schema, known, diagnostics)
    diagnostics.raise_if_any()
    return library


def render(library: Library, shards: int = 1) -> dict[str, str]:
    """The text of each generated file, by name."""
    with _deep_recursion():
        return render_library(library, shards)


def _same_text(path: Path, other: Path) -> bool:
    return path.stat().st_size == other.stat().st_size and path.read_bytes() == other.read_bytes()


@contextmanager
def _deep_recursion() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
