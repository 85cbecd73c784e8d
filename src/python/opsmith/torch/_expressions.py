"""Computes a schema's expressions on PyTorch's values, which may be fake or symbolic.

It follows codegen/templates/expression.j2.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from .._codegen import host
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
            return host.call_c_function(value, *operands)
    return _FUNCTIONS[value](*operands)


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

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **host.FUNCTIONS,
    "is_floating": _is_floating,
    "compute_dtype": lambda t: torch.float64 if t.dtype == torch.float64 else torch.float32,
    # A tensor on meta would send the whole call there.
    "meta": lambda tensors: map_tensors(torch.Tensor.detach, tensors),
    "position": _no_names,
    "positions": _no_names,
    "min": torch.sym_min,
    "max": torch.sym_max,
    "promote": torch.promote_types,
}
