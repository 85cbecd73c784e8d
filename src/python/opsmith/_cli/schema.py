"""Reads a user's schema against the built-in ops."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .._codegen import Library, SchemaError, generate, load_library
from .errors import CommandError

_BUILTINS = Path(__file__).parent.parent / "ops.yaml"


def read_schema(path: Path) -> Library:
    with _reporting():
        return load_library(path, _BUILTINS)


def write_sources(path: Path, directory: Path) -> None:
    with _reporting():
        generate(path, _BUILTINS, directory)


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except SchemaError as error:
        raise CommandError(str(error)) from None
