"""An op's results without their values, for fake tensors and for `meta`.

The op itself runs on opsmith's `meta`, at the sizes of the call being traced. That gives the
errors, the dtypes and the order in memory, so they cannot disagree with a real call.
"""

import re
from collections.abc import Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import DataDependentOutputException, FakeTensor

from .. import _native
from ._description import Op, Values
from ._layout import dense_strides, dim_order
from ._signatures import public_op
from ._sizes import symbolic_sizes
from ._values import (
    TORCH_DTYPES,
    example,
    examples,
    make_converter,
    our_dtype,
    our_low_type,
    tensors_of,
    with_index,
)

_SYMBOLIC = torch.SymInt | torch.SymFloat | torch.SymBool


def fake_results(op: Op, values: Values, in_place: bool, low: torch.dtype | None) -> list[Any]:
    results = _infer(op, values, in_place, low)
    if not results:
        return results
    models = [each for result in results for each in _as_list(result)]
    sizes = iter(_sizes(op, values, models))
    device = _device(op, values)

    def make(model: Any) -> Any:
        if isinstance(model, list):
            return [make(each) for each in model]
        shape = next(sizes)
        if not isinstance(model, _native.Tensor):
            return model
        strides = dense_strides(shape, dim_order(model.shape, model.strides))
        return torch.empty_strided(shape, strides, dtype=TORCH_DTYPES[model.dtype], device=device)

    return [make(result) for result in results]


def result_dtype(op: Op, values: Values) -> torch.dtype:
    return TORCH_DTYPES[_infer(op, values, False, None)[0].dtype]


def _infer(op: Op, values: Values, in_place: bool, low: torch.dtype | None) -> list[Any]:
    try:
        return _native.torch_infer(
            op.schema, stand_ins(op, values), in_place, our_low_type(low), None
        )
    except (ValueError, RuntimeError) as error:
        is_traced = any(isinstance(tensor, FakeTensor) for tensor in tensors_of(values))
        if is_traced and op.body == "any" and re.search(r"\bmeta\b", str(error)):
            # It reads elements. For this exception the compiler breaks the graph and goes on.
            raise DataDependentOutputException(public_op(op)) from error
        raise


def stand_ins(op: Op, values: Values) -> list[Any]:
    """The values as our own, with tensors on `meta` and nothing symbolic."""

    def replace(value: Any) -> Any:
        if isinstance(value, list):
            return [replace(item) for item in value]
        if isinstance(value, torch.Tensor):
            dtype = our_dtype(value.dtype)
            return _native.stand_in(examples(value.shape), examples(value.stride()), dtype)
        return torch.device("meta") if isinstance(value, torch.device) else example(value)

    replaced = [replace(value) for value in values]
    if not tensors_of(values):  # a factory would otherwise do its work, on the CPU
        for index, argument in enumerate(op.arguments):
            if argument.base == "Device":
                replaced[index] = torch.device("meta")
    return list(make_converter(op.arguments)(replaced))


def specialise(values: Values) -> None:
    """Ties the compiled code to the present value of each symbolic number."""
    for number in _symbols_in(values):
        number.node.evaluate()


def _symbols_in(value: Any) -> list[Any]:
    if isinstance(value, torch.Tensor):
        return _symbols_in([*value.shape, *value.stride()])
    if isinstance(value, list | tuple):
        return [symbol for item in value for symbol in _symbols_in(item)]
    return [value] if isinstance(value, _SYMBOLIC) else []


def _as_list(result: Any) -> list[Any]:
    return result if isinstance(result, list) else [result]


def _sizes(op: Op, values: Values, models: list[Any]) -> Sequence[Sequence[Any]]:
    """Symbolic ones if the schema gives them and they fit this call."""
    concrete = [list(each.shape) if isinstance(each, _native.Tensor) else [] for each in models]
    if not _symbols_in(values):
        return concrete
    symbolic = symbolic_sizes(op, values)
    if symbolic is not None and [examples(each) for each in symbolic] == concrete:
        return symbolic
    specialise(values)
    return concrete


def _device(op: Op, values: Values) -> torch.device:
    given = op.named(values).get("device")
    if isinstance(given, torch.device):
        return with_index(given)
    # A 0-d tensor on the CPU is a number, which any device can take.
    devices = (tensor.device for tensor in tensors_of(values))
    return next((device for device in devices if device.type != "cpu"), torch.device("cpu"))
