"""The generator: a schema goes in, and C++, Python stubs and a reference come out.

source.py        file -> lines of text
document.py      lines -> YAML nodes with their places
load.py          nodes -> entries (entry.py, signature.py), by the tables of keys.py
library.py       entries -> ops (model.py), through bodies.py, formula.py and gradients.py
rendering.py     ops -> text, through templates/
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from .diagnostics import Diagnostics, SchemaError
from .entry import Schema
from .library import compile_library
from .load import load_schema
from .model import Library, Op
from .output import write_files
from .rendering import entry_at, render_library

__all__ = [
    "Library",
    "Op",
    "SchemaError",
    "entry_at",
    "generate",
    "load_library",
    "render",
    "write_files",
]

_RECURSION_LIMIT = 5000  # each of an expression's 200 levels takes several frames
_OBJECTS_BETWEEN_COLLECTIONS = 2_000_000  # nearly all of them last, so collecting finds little


def load_library(path: Path, builtins: Path | None) -> Library:
    """Reads and checks a schema, or raises SchemaError with all of its mistakes.

    `builtins` is the schema of the built-in ops, or None if `path` is that schema.
    """
    diagnostics = Diagnostics()
    library = Library("", ())
    with _generating(), diagnostics.attempt():
        known: Schema | None = None
        if builtins and not _is_copy(path, text := builtins.read_bytes()):
            known = _load_builtins(builtins, text)
        schema = load_schema(path, diagnostics, is_builtin=known is None)
        library = compile_library(schema, known, diagnostics)
    diagnostics.raise_if_any()
    return library


def render(library: Library, shards: int = 1) -> dict[str, str]:
    """The text of each generated file, by name."""
    with _generating():
        return render_library(library, shards)


def generate(path: Path, builtins: Path, directory: Path) -> None:
    """Checks a schema and writes its files, for a process that then ends."""
    with _generating():
        write_files(directory, render(load_library(path, builtins)))
        gc.freeze()  # collecting what is left would take a tenth of the time


def _is_copy(path: Path, text: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(text) and path.read_bytes() == text


@lru_cache(maxsize=1)
def _load_builtins(path: Path, _text: bytes) -> Schema:
    """The text is part of the cache's key, so that an edited file is read again."""
    diagnostics = Diagnostics()
    with diagnostics.attempt():
        schema = load_schema(path, diagnostics, is_builtin=True)
    diagnostics.raise_if_any()
    return schema


@contextmanager
def _generating() -> Iterator[None]:
    limit, thresholds = sys.getrecursionlimit(), gc.get_threshold()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        gc.set_threshold(*thresholds)
