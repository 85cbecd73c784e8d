"""The entries of the built-in schema, from which the tests take their lists of ops."""

from pathlib import Path

from opsmith._codegen.diagnostics import Diagnostics
from opsmith._codegen.load import load_schema

import opsmith

_SCHEMA = load_schema(Path(opsmith.__file__).with_name("ops.yaml"), Diagnostics(), is_builtin=True)


def _is_public(name):
    return not name.startswith("_") or name in ("_cat", "_convolution", "_convolution_nogroup")


# By full name, as in "sum.dim_IntList". Private ops are tested through those that call them.
OVERLOADS = {e.signature.full_name: e for e in _SCHEMA.entries if _is_public(e.signature.name)}
NAMES = {entry.signature.name for entry in OVERLOADS.values()}

# These read elements to find their result or its shape, so `meta` refuses them.
SHAPED_BY_DATA = {"equal", "repeat_interleave.Tensor", "repeat_interleave.self_Tensor"}


def overloads_of(name):
    return [entry for entry in OVERLOADS.values() if entry.signature.name == name]


def mutates(entry):
    return any(argument.mutated for argument in entry.signature.arguments)
