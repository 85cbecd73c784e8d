"""Libraries of ops, and their schemas."""

import os
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from . import _native
from ._native import Schema


class Library(ModuleType):
    """A loaded library. Its ops are its attributes, and `__name__` is its namespace."""

    def __init__(self, namespace: str, path: str) -> None:
        super().__init__(namespace, f"The ops of the library {namespace}.")
        functions = _native.functions(namespace)
        vars(self).update(functions, __all__=[*functions], __file__=path)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Callable[..., Any]: ...


_loaded: dict[str, Library] = {}


def load_library(path: str | os.PathLike[str]) -> Library:
    """Loads a library that `opsmith build` made. It stays loaded for the life of the process."""
    absolute = str(Path(path).absolute())
    if "\0" in absolute:
        raise ValueError(f"load_library: the path {path!r} holds a null character")
    namespace = _native.load_library(os.fsencode(absolute))
    if namespace not in _loaded:
        _loaded[namespace] = Library(namespace, absolute)
    return _loaded[namespace]


def schemas(library: Library | None = None) -> list[Schema]:
    """Each overload of each op in schema order: those of `library`, or else the built-in ones."""
    if library is not None and not isinstance(library, Library):
        raise TypeError(f"schemas: library must come from load_library, but is {library!r}")
    return _native.schemas("opsmith" if library is None else library.__name__)
