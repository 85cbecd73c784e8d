"""Gives the value of a checked expression, as templates/expression.j2 does in C++."""

from collections.abc import Callable
from typing import Any

import opsmith

from .._codegen import host
from .._codegen.model import Callee
from .._codegen.signature import Base, Expression
from .._library import Library
from .._native import DType, MemoryFormat, Tensor


def _promote(left: DType, right: DType) -> DType:
    return opsmith.add(*(opsmith.empty([1], dtype=each) for each in (left, right))).dtype


def _is_floating(value: Tensor | DType | float) -> bool:
    if isinstance(value, Tensor):
        value = value.dtype
    return value.is_floating_point if isinstance(value, DType) else isinstance(value, float)


def _meta(value: Any) -> Any:
    return value.to("meta") if isinstance(value, Tensor) else [each.to("meta") for each in value]


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **host.FUNCTIONS,
    "min": min,
    "max": max,
    "promote": _promote,
    "is_floating": _is_floating,
    "compute_dtype": lambda t: DType.float64 if t.dtype == DType.float64 else DType.float32,
    "meta": _meta,
    "position": lambda tensor, name: tensor.names.index(name),
    "positions": lambda tensor, names: [tensor.names.index(name) for name in names],
}


def evaluate(expression: Expression, variables: dict[str, Any], library: Library) -> Any:
    """Calls go to `library` or to the built-in ops."""

    def value_of(each: Expression) -> Any:
        operands = map(value_of, each.operands)  # lazy, since a test guards what follows it
        match each.kind:
            case "literal":
                return _literal(each)
            case "variable":
                return variables[str(each.value)]
            case "cast":
                return _cast(next(operands), each)
            case "unwrap":
                return next(operands)
            case "is_none":
                return next(operands) is None
            case "not":
                return not next(operands)
            case "and":
                return all(operands)
            case "or":
                return any(operands)
            case "conditional":
                return value_of(each.operands[1 if next(operands) else 2])
            case "get":
                return next(operands)[each.value]
            case "list":
                return list(operands)
            case "tuple":
                return tuple(operands)
            case "call":
                assert isinstance(each.value, Callee)
                return _call(each.value, list(operands), library)
            case "math":
                return host.call_c_function(str(each.value), *operands)
        return _FUNCTIONS[str(each.value)](*operands)

    return value_of(expression)


def _literal(expression: Expression) -> Any:
    value = expression.value
    if isinstance(value, str) and expression.type.base is Base.DTYPE:
        return DType[value]
    if isinstance(value, str) and expression.type.base is Base.MEMORY_FORMAT:
        return MemoryFormat[value]
    return value


def _cast(value: Any, expression: Expression) -> Any:
    kind = expression.type
    if value is None or kind.is_list or kind.base not in (Base.FLOAT, Base.INT):
        return value
    return float(value) if kind.base is Base.FLOAT else int(value)


def _call(callee: Callee, operands: list[Any], library: Library) -> Any:
    signature = callee.entry.signature
    owner = opsmith if callee.entry.is_builtin else library
    names = (argument.name for argument in signature.arguments)
    function = getattr(owner, signature.name + "_" * callee.in_place)
    return function(**dict(zip(names, operands, strict=True)))
