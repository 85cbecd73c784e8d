"""Reads a user's schema against the built-in ops."""

from pathlib import Path

from .._codegen import Library, SchemaError, load_library
from .errors import CommandError

_BUILTINS = Path(__file__).parent.parent / "ops.yaml"


def read_schema(path: Path) -> Library:
    try:
        return load_library(path, _BUILTINS)
    except SchemaError as error:
        raise CommandError(str(error)) from None
