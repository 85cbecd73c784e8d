"""What dispatch/host.h does to numbers and lists, in Python.

Constants are folded with these. `opsmith.testing` and `opsmith.torch` add what tensors need.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def call_c_function(name: str, *operands: float) -> float:
    """Python's own raise where C's give an infinity or NaN."""
    return _c_function(name)(*(ctypes.c_double(float(each)) for each in operands))


@cache
def _c_function(name: str) -> Callable[..., float]:
    function = getattr(ctypes.CDLL("libm.so.6"), name)
    function.restype = ctypes.c_double
    return function  # type: ignore[no-any-return]


def _divide(left: Any, right: Any) -> Any:
    return left / right if right != 0 else float(left) * math.copysign(math.inf, right)


def _by_nonzero(symbol: str) -> Callable[[Any, Any], Any]:
    def checked(left: Any, right: Any) -> Any:
        if right == 0:
            raise ValueError(f"cannot divide {left} by zero")
        return OPERATORS[symbol](left, right)

    return checked


# By the value of an Expression: operators, attributes and helpers, whose names do not clash.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **OPERATORS,
    "/": _divide,
    "//": _by_nonzero("//"),
    "%": _by_nonzero("%"),
    "length": len,
    "item": operator.getitem,
    "slice": lambda items, start, stop: items[start:stop],
    "joined": operator.add,
    "repeated": lambda items, times: items * int(times),
    "shape": lambda tensor: list(tensor.shape),
    "ndim": lambda tensor: tensor.ndim,
    "numel": lambda tensor: tensor.numel(),
    "dtype": lambda tensor: tensor.dtype,
    "device": lambda tensor: tensor.device,
    "size": lambda tensor, dim: (tensor.shape or [1])[dim],
}
