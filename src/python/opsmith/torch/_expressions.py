"""Computes a schema's expressions on PyTorch's values, which may be fake or symbolic.

It follows codegen/templates/expression.j2.
"""

import ctypes
import math
import operator
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import torch

from ._description import Expression
from ._values import map_tensors

# Takes the namespace, the `name.overload` and whether it is in place, and then the arguments.
CallOp = Callable[[tuple[str, str, bool], list[Any]], Any]


def evaluate(expression: Expression, names: Mapping[str, Any], call: CallOp | None = None) -> Any:
    kind, value, *operands = expression

    def operand(index: int) -> Any:
        return evaluate(operands[index], names, call)

    match kind:
        case "variable":
            return names[value]
        case "literal":
            return value
        case "named":
            return getattr(torch, value)
        case "and":
            return bool(operand(0)) and operand(1)
        case "or":
            return bool(operand(0)) or operand(1)
        case "conditional":
            return operand(1 if operand(0) else 2)
    values = [evaluate(each, names, call) for each in operands]
    if kind == "call" and call:
        return call(value, values)
    return _apply(kind, value, values)


def _apply(kind: str, value: Any, operands: list[Any]) -> Any:
    match kind:
        case "list":
            return operands
        case "tuple":
            return tuple(operands)
        case "unwrap":
            return operands[0]
        case "get":
            return operands[0][value]
        case "is_none":
            return operands[0] is None
        case "not":
            return not operands[0]
        case "cast":
            is_kept = operands[0] is None or value not in _CASTS
            return operands[0] if is_kept else _CASTS[value](operands[0])
        case "math":
            return _c_function(value)(*(ctypes.c_double(float(each)) for each in operands))
    return _FUNCTIONS[value](*operands)


@cache
def _c_function(name: str) -> Callable[..., float]:
    """Python's own raise where C's give an infinity or NaN."""
    function = getattr(ctypes.CDLL("libm.so.6"), name)
    function.restype = ctypes.c_double
    return function  # type: ignore[no-any-return]


def _divide(left: Any, right: Any) -> Any:
    return left / right if right != 0 else float(left) * math.copysign(math.inf, right)


def _by_nonzero(divide: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def checked(left: Any, right: Any) -> Any:
        if right == 0:
            raise ValueError(f"cannot divide {left} by zero")
        return divide(left, right)

    return checked


def _is_floating(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        value = value.dtype
    if isinstance(value, torch.dtype):
        return value.is_floating_point
    return isinstance(value, float | torch.SymFloat)


def _no_names(*_: Any) -> Any:
    raise ValueError("PyTorch's tensors have no dimension names")


_CASTS: dict[str, Callable[[Any], Any]] = {
    "int": torch.sym_int,
    "float": torch.sym_float,
    "Device": torch.device,
}

# Operators, attributes and helpers, whose names do not clash.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "//": _by_nonzero(operator.floordiv),
    "%": _by_nonzero(operator.mod),
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "shape": lambda tensor: list(tensor.shape),
    "ndim": lambda tensor: tensor.ndim,
    "numel": lambda tensor: tensor.numel(),
    "dtype": lambda tensor: tensor.dtype,
    "device": lambda tensor: tensor.device,
    "is_floating": _is_floating,
    "compute_dtype": lambda t: torch.float64 if t.dtype == torch.float64 else torch.float32,
    # A tensor on meta would send the whole call there.
    "meta": lambda tensors: map_tensors(torch.Tensor.detach, tensors),
    "size": lambda tensor, dim: (tensor.shape or [1])[dim],
    "position": _no_names,
    "positions": _no_names,
    "length": len,
    "item": operator.getitem,
    "slice": lambda items, start, stop: items[start:stop],
    "joined": operator.add,
    "repeated": lambda items, times: items * int(times),
    "min": torch.sym_min,
    "max": torch.sym_max,
    "promote": torch.promote_types,
}
