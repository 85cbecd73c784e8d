"""The PyTorch op that a built-in op is modelled on."""

from functools import cache
from typing import Any

import torch

from ._description import BUILTIN, Op, Values

_PUBLIC_NAMES = {"_attention": "scaled_dot_product_attention"}


@cache
def find_twin(op: Op) -> Any:
    """The overload with the same name and with arguments of the same names, or None."""
    name = _PUBLIC_NAMES.get(op.schema.name, op.schema.name)
    if op.schema.library != BUILTIN or not hasattr(torch.ops.aten, name):
        return None
    packet = getattr(torch.ops.aten, name)
    # A stable sort, which puts the overload of the same name first.
    names = sorted(packet.overloads(), key=lambda each: each != (op.schema.overload or "default"))
    return next((twin for twin in (getattr(packet, n) for n in names) if _fits(op, twin)), None)


def _fits(op: Op, twin: Any) -> bool:
    theirs = {argument.name: argument for argument in twin._schema.arguments}
    for ours in op.arguments:
        match = theirs.pop(ours.name, None)
        if match is None or (ours.optional and not isinstance(match.type, torch.OptionalType)):
            return False
        if ours.is_tensor != ("Tensor" in str(match.type)):
            return False
    return all(argument.has_default_value() for argument in theirs.values())


def is_left_to_pytorch(op: Op) -> bool:
    """Whether the twin runs in its place.

    A view runs no kernel, and its aliasing is then known to the compiler. A factory's random
    numbers then follow torch.manual_seed, and two of its calls are not merged into one.
    """
    return (op.gives_views or op.is_factory) and find_twin(op) is not None


def call_twin(op: Op, values: Values) -> Any:
    # None is not always PyTorch's default: `randint` would give floats for it.
    given = zip(op.arguments, values, strict=True)
    return find_twin(op)(**{p.name: v for p, v in given if v is not None or p.default is None})
