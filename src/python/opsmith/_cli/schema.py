"""Reads a user's schema against the built-in ops."""

from pathlib import Path

from .._codegen import SchemaError, load_library
from .._codegen.model import Library
from .errors import CommandError

_BUILTINS = Path(__file__).parent.parent / "ops.yaml"


def read_schema(path: Path) -> Library:
    is_builtin = path.exists() and path.samefile(_BUILTINS)
    try:
        return load_library(path, None if is_builtin else _BUILTINS)
    except SchemaError as error:
        raise CommandError(str(error)) from None
