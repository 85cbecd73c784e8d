"""Computes a formula with NumPy in float64, which shares no code with any kernel."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

from .._codegen.model import Choice, Formula, Program
from .._codegen.signature import Expression
from ._call import Call
from ._expressions import evaluate
from ._outputs import Array, values_of
from ._windows import fold_windows


def _erfinv(x: float) -> float:
    if not abs(x) < 1:
        return math.copysign(math.inf, x) if abs(x) == 1 else math.nan
    return math.copysign(NormalDist().inv_cdf((1 - abs(x)) / 2) / math.sqrt(2), x)


def _on_bits(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *operands: function(*(np.asarray(x).astype(np.int64) for x in operands)) * 1.0


# Every other operation has NumPy's name.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "and": np.logical_and,
    "or": np.logical_or,
    "xor": np.logical_xor,
    "not": np.logical_not,
    "bit_and": _on_bits(np.bitwise_and),
    "bit_or": _on_bits(np.bitwise_or),
    "bit_xor": _on_bits(np.bitwise_xor),
    "bit_not": _on_bits(np.invert),
    "truth": lambda x: x != 0,
    "number": lambda mask: mask * 1.0,
    "negate": np.negative,
    "trunc_divide": lambda x, y: np.trunc(x / y),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "log1pexp": lambda x: np.logaddexp(0, x),
    "erf": np.vectorize(math.erf, otypes=[float]),
    "erfc": np.vectorize(math.erfc, otypes=[float]),
    "erfinv": np.vectorize(_erfinv, otypes=[float]),
}

_REDUCTIONS: dict[str, Callable[..., Array]] = {
    "sum": np.sum,
    "prod": np.prod,
    "mean": lambda x, **options: np.sum(x, **options) / np.sum(np.ones_like(x), **options),
    "amax": lambda x, **options: np.max(x, initial=-np.inf, **options),
    "amin": lambda x, **options: np.min(x, initial=np.inf, **options),
}


def compute_formula(call: Call, formula: Formula) -> Array:
    arguments = call.with_defaults()

    def value_of(expression: Expression) -> Any:
        return evaluate(expression, arguments, call.op.library)

    variant = formula.tree
    while isinstance(variant, Choice):
        variant = variant.if_true if value_of(variant.test) else variant.if_false
    entry, loops = call.op.model.entry, variant.loops
    tensors = [value_of(operand.value) for operand in variant.tensors]
    if entry.dtype_argument and (dtype := arguments["dtype"]) is not None:
        tensors = [tensor.to(dtype) for tensor in tensors]
    scalars = [np.float64(value_of(operand.value)) for operand in variant.scalars]
    inputs = list(np.broadcast_arrays(*(values_of(tensor) * 1.0 for tensor in tensors)))

    with np.errstate(all="ignore"):
        elements = _run(loops.elements, inputs, scalars)
        if entry.body_kind == "pointwise":
            reduction = arguments["reduction"] if entry.reduction_argument else 0
            return (
                _REDUCTIONS[("mean", "sum")[reduction - 1]](*elements) if reduction else elements[0]
            )
        if entry.body_kind == "window":
            folded = zip(variant.reductions, elements, strict=True)
            rank = entry.window_arguments[0].type.size
            totals = [fold_windows(name, each, rank, arguments) for name, each in folded]
            return _run(loops.finish, totals, scalars)[0]
        names = max((tensor.names for tensor in tensors), key=lambda each: len({*each} - {None}))
        axis = _axes(arguments.get("dim"), names, inputs[0].ndim)
        totals = [
            _REDUCTIONS[name](each, axis=axis, keepdims=arguments.get("keepdim", False))
            for name, each in zip(variant.reductions, elements, strict=True)
        ]
        return _run(loops.finish, totals, scalars)[0]


def _axes(dim: Any, names: tuple[str | None, ...], rank: int) -> tuple[int, ...] | None:
    listed = dim if isinstance(dim, list | tuple) else [] if dim is None else [dim]
    axes = (names.index(each) - len(names) if isinstance(each, str) else each for each in listed)
    return tuple(axes) if listed and rank else None


def _run(program: Program | None, inputs: list[Array], scalars: list[np.float64]) -> list[Array]:
    if program is None:
        return inputs
    values: list[Any] = []
    for step in program.steps:
        if step.operation == "input":
            values.append(inputs[int(step.constant)])
        elif step.operation == "scalar":
            values.append(scalars[int(step.constant)])
        elif step.operation == "constant":
            values.append(np.float64(step.constant))
        else:
            function = _OPERATIONS.get(step.operation) or getattr(np, step.operation)
            values.append(function(*(values[operand] for operand in step.operands)))
    return [np.broadcast_to(values[output], np.shape(inputs[0])) for output in program.outputs]
