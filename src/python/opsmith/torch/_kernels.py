"""What runs when PyTorch calls an op.

PyTorch's compiler takes an op as it stands only if its results are new tensors. So an op whose
results alias its arguments is a function around a hidden op that has no such results.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd.graph import increment_version

from .. import _native
from ._aten import call_twin, is_left_to_pytorch
from ._autocast import without_autocast
from ._autograd import needs_history, record
from ._description import Op, Values
from ._fake import fake_results
from ._parts import run_parts
from ._signatures import call_public, hidden_op
from ._values import make_converter, our_low_type, pack, tensors_of, unpack
from ._views import find_views

FORWARD = "forward"
IN_PLACE = "in_place"


def is_decomposed(op: Op) -> bool:
    """Whether PyTorch sees only other ops, which bring their own gradients and sizes."""
    return is_left_to_pytorch(op) or (op.body == "composite" and op.gradient == "ByParts")


def make_native_call(op: Op, in_place: bool = False) -> Callable[..., list[Any]]:
    """Gives a function from real values and a low type to the new results."""
    schema, convert = op.schema, make_converter(op.arguments)
    written = [i for i, each in enumerate(op.arguments) if each.mutated or (in_place and i == 0)]
    takes_device = any(argument.base == "Device" for argument in op.arguments)

    def call(values: Values, low: torch.dtype | None = None) -> list[Any]:
        if takes_device and any(isinstance(v, torch.device) and v.type == "meta" for v in values):
            return fake_results(op, values, in_place, low)
        if written:
            increment_version(tensors_of([values[index] for index in written]))
        return _native.torch_call(schema, convert(values), in_place, our_low_type(low))

    return call


def run_recorded(op: Op, values: Values, run: Callable[[Values], Values]) -> Any:
    """A call that needs a history."""
    if op.parts and op.gradient == "ByParts":
        with without_autocast():
            return run_parts(op, values)
    return pack(record(op, values, run))


def run_outer(op: Op, values: Values, low: torch.dtype | None = None) -> Any:
    """The function around an op that is decomposed or hidden."""
    if is_left_to_pytorch(op):
        return call_twin(op, values)
    if is_decomposed(op):
        return run_parts(op, values)

    def run(given: Values) -> Values:
        if op.body == "composite" and op.gives_views:
            return unpack(run_parts(op, given), len(op.results))
        return (op.gives_views and find_views(op, given)) or _run_hidden(op, given, low)

    if not needs_history(values):
        return pack(run(values))
    if op.gives_views and op.gradient == "ByParts" and (views := find_views(op, values)):
        return pack(views)
    return pack(record(op, values, run, low)) if low else run_recorded(op, values, run)


def run_in_place(op: Op, values: Values) -> torch.Tensor:
    target: torch.Tensor = values[0]
    if not needs_history(values):
        hidden_op(op, IN_PLACE)(*values, None)
        return target
    # The op's own checks, since copy_ would broadcast and cast.
    fake_results(op, values, in_place=True, low=None)
    # A gradient may read the old values.
    old = target.clone()
    with without_autocast():
        result = call_public(op, [old if value is target else value for value in values])
    return target.copy_(result)


def _run_hidden(op: Op, values: Values, low: torch.dtype | None) -> Values:
    new = iter(unpack(hidden_op(op, FORWARD)(*values, low), len(op.new_results)))
    by_alias = {each.alias: value for each, value in zip(op.arguments, values, strict=True)}
    return [by_alias[result.alias] if result.mutated else next(new) for result in op.results]
