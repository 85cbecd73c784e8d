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
from ._fake import fake_results, result_dtype
from ._parts import run_parts
from ._signatures import call_public, hidden_op
from ._values import (
    copy_shared,
    make_converter,
    map_tensors,
    our_low_type,
    pack,
    tensors_of,
    unpack,
)
from ._views import find_views

FORWARD = "forward"
IN_PLACE = "in_place"
SEEDED = "seeded"


def is_decomposed(op: Op) -> bool:
    """Whether PyTorch sees only other ops, which bring their own gradients and sizes."""
    return is_left_to_pytorch(op) or (op.body == "composite" and op.gradient == "ByParts")


def make_native_call(op: Op, in_place: bool = False) -> Callable[..., list[Any]]:
    """Gives a function from real values, a low type and a seed to the new results."""
    schema, convert = op.schema, make_converter(op.arguments)
    written = [i for i, each in enumerate(op.arguments) if each.mutated or (in_place and i == 0)]
    takes_device = any(argument.base == "Device" for argument in op.arguments)

    def call(values: Values, low: torch.dtype | None = None, seed: int | None = None) -> list[Any]:
        if takes_device and any(isinstance(v, torch.device) and v.type == "meta" for v in values):
            return fake_results(op, values, in_place, low)
        if written:
            _note_writes(op, tensors_of([values[index] for index in written]))
        return _native.torch_call(schema, convert(values), in_place, our_low_type(low), seed)

    return call


def _note_writes(op: Op, tensors: list[torch.Tensor]) -> None:
    for tensor in tensors:
        if tensor.is_inference() and not torch.is_inference_mode_enabled():
            raise RuntimeError(
                f"{op.schema.name}: an inference tensor can be changed only in inference_mode"
            )
    increment_version(tensors)


def draw_seed() -> torch.Tensor:
    """A draw of PyTorch's own, so that it knows to keep two calls apart and how to repeat one."""
    return torch.randint(2**62, (), device="cpu")


def run_seeded(op: Op, values: Values) -> Any:
    """A call of a kernel that draws random numbers."""
    if op.parts and needs_history(values):
        with without_autocast():
            return run_parts(op, values)
    seed = draw_seed()

    def run(given: Values) -> Values:
        return unpack(hidden_op(op, SEEDED)(*given, seed, None), len(op.results))

    return pack(record(op, values, run, seed=seed))


def run_recorded(op: Op, values: Values, run: Callable[[Values], Values]) -> Any:
    """A call that needs a history."""
    if op.parts and op.gradient == "ByParts":
        with without_autocast():
            return run_parts(op, values)
    return pack(record(op, values, run))


def run_outer(op: Op, values: Values, low: torch.dtype | None = None) -> Any:
    """The function around an op that is decomposed or hidden."""
    if is_left_to_pytorch(op):
        return call_twin(op, _with_dtype(op, values) if op.is_factory else values)
    if is_decomposed(op):
        return run_parts(op, values)

    def run(given: Values) -> Values:
        if op.needs_parts or (op.body == "composite" and op.gives_views):
            return unpack(run_parts(op, given), len(op.results))
        return (op.gives_views and find_views(op, given)) or _run_hidden(op, given, low)

    if not needs_history(values):
        return pack(run(values))
    if op.gives_views and op.gradient == "ByParts" and (views := find_views(op, values)):
        return pack(views)
    return pack(record(op, values, run, low)) if low else run_recorded(op, values, run)


def run_in_place(op: Op, values: Values) -> torch.Tensor:
    target: torch.Tensor = values[0]
    if not op.needs_parts and not needs_history(values):
        hidden_op(op, IN_PLACE)(*values, None)
        return target
    # The op's own checks, since copy_ would broadcast and cast.
    if not op.may_leave_meta:
        fake_results(op, values, in_place=True, low=None)
    with without_autocast():
        # A gradient may read the old values.
        result = call_public(op, copy_shared(values, [target]))
    if result.shape != target.shape or not torch.can_cast(result.dtype, target.dtype):
        raise ValueError(
            f"{op.schema.name}_: {op.arguments[0].name} cannot hold the result, which is "
            f"{result.dtype} {list(result.shape)}"
        )
    return target.copy_(result)


def run_on_negated(op: Op, role: str, *values: Any) -> Any:
    """For a hidden op that writes. PyTorch's own fallback expects it to return what it wrote."""
    resolved = map_tensors(torch.Tensor.resolve_neg, values)
    results = hidden_op(op, role)(*resolved)
    for index, argument in enumerate(op.arguments):
        if argument.mutated or (role == IN_PLACE and index == 0):
            for given, written in zip(
                tensors_of(values[index]), tensors_of(resolved[index]), strict=True
            ):
                if given.is_neg():
                    given.copy_(written)
    return results


def _with_dtype(op: Op, values: Values) -> Values:
    """A factory's dtype is the schema's, whatever torch.set_default_dtype says."""
    if torch.get_default_dtype() == torch.float32:
        return values
    return [
        result_dtype(op, values) if each.name == "dtype" and value is None else value
        for each, value in zip(op.arguments, values, strict=True)
    ]


def _run_hidden(op: Op, values: Values, low: torch.dtype | None) -> Values:
    new = iter(unpack(hidden_op(op, FORWARD)(*values, low), len(op.new_results)))
    by_alias = {each.alias: value for each, value in zip(op.arguments, values, strict=True)}
    return [by_alias[result.alias] if result.mutated else next(new) for result in op.results]
