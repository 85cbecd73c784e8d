"""What an entry should give. Python evaluates its text, so no part of the generator has a say."""

import ast
import math
from dataclasses import replace
from functools import cache, partial
from functools import reduce as fold

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from . import estimates
from .estimates import Estimate, lift
from .signatures import DTYPE_GROUPS, FLOATS, VALUES

_CONSTANTS = {
    "pi": math.pi,
    "inf": math.inf,
    **{name: name for name in (*DTYPE_GROUPS["all"], *VALUES["MemoryFormat"])},
}
_CALLED = "function "  # before a name, since an argument may share it


class RefusedError(Exception):
    """The op must raise."""


def default_of(argument):
    value = eval(argument.default, dict(_CONSTANTS))
    if argument.size and not isinstance(value, list | None):
        value = [value] * argument.size
    return float(value) if argument.kind == "float" and value is not None else value


class Oracle:
    def __init__(self, entries):
        self._functions = estimates.FUNCTIONS | {"len": len, "min": min, "max": max}
        for entry in entries:
            if entry.body == "pointwise":
                self._functions[entry.name] = partial(self._call_helper, entry)

    def composite(self, entry, arguments):
        def total(tensor, dims, keepdim):
            return estimates.reduce("sum", tensor, _axes(dims, tensor.ndim), keepdims=keepdim)

        results = self._evaluate(entry, arguments, {"sum": total})
        return list(results) if entry.results[1:] else [results]

    def formula(self, entry, arguments):
        tensors = [each for each in arguments.values() if isinstance(each, Estimate)]
        shape = np.broadcast_shapes(*(each.shape for each in tensors))

        def total(name, elements):
            elements = lift(elements).broadcast(shape)
            if entry.body == "window":
                return _fold_windows(name, elements, arguments)
            axis = _axes(arguments.get("dim"), len(shape))
            return estimates.reduce(name, elements, axis, keepdims=arguments.get("keepdim", False))

        totals = {name: partial(total, name) for name in ("sum", "mean", "prod", "amax", "amin")}
        result = lift(self._evaluate(entry, arguments, totals))
        if entry.body != "pointwise":
            return result
        result = result.broadcast(shape)
        if reduction := arguments.get("reduction"):
            whole = estimates.reduce(("mean", "sum")[reduction - 1], result, None)
            return replace(whole, origin=result.origin, is_mask=result.is_mask)
        return result

    def _call_helper(self, entry, x):
        return self.formula(entry, {"x": lift(x)})

    def _evaluate(self, entry, arguments, functions):
        names = {_CALLED + name: each for name, each in (self._functions | functions).items()}
        names |= _CONSTANTS | arguments
        if not all(eval(_compiled(test), names) for test in entry.keys.get("require", ())):
            raise RefusedError
        for name, text in entry.keys.get("let", {}).items():
            names[name] = eval(_compiled(text), names)
        return eval(_compiled(entry.keys[entry.body]), names)


def formula_dtype(entry, arguments, dtypes, result):
    """By the rules in docs/schema.md. `dtypes` has those of the tensors that are not masks."""
    origin = result.origin
    only_tested = origin.tested - origin.values if origin.values else frozenset()
    taking_part = {name: dtype for name, dtype in dtypes.items() if name not in only_tested}
    groups = [
        [dtype for name, dtype in taking_part.items() if bool(arguments[name].ndim) == has_dims]
        for has_dims in (True, False)
    ]
    promoted = (fold(_promote, group) for group in groups if group)
    dtype = arguments.get("dtype") or max(promoted, key=lambda each: each in FLOATS)
    if dtype not in entry.dtypes:
        raise RefusedError
    floats = origin.floats or entry.body == "window"
    if result.is_mask:
        dtype = "bool"
    elif origin.totals and not floats and all(of_mask for _, of_mask in origin.totals):
        dtype = "int64"
    elif dtype not in FLOATS and floats:
        dtype = "float32"
    elif dtype not in FLOATS and any(name in ("sum", "prod") for name, _ in origin.totals):
        dtype = "int64"
    if dtype not in FLOATS and entry.body == "pointwise" and arguments.get("reduction"):
        return "float32" if arguments["reduction"] == 1 else "int64"
    return dtype


def _promote(left, right):
    if (left in FLOATS) != (right in FLOATS):
        return left if left in FLOATS else right
    if left != right and "bfloat16" in (left, right):
        return "float64" if "float64" in (left, right) else "float32"
    return left if left == right else np.promote_types(left, right).name


@cache
def _compiled(text):
    tree = ast.parse(text, mode="eval")
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            node.func.id = _CALLED + node.func.id
    return compile(tree, "<schema>", "eval")


def _axes(dim, rank):
    listed = [dim] if isinstance(dim, int) else dim
    return tuple(listed) if listed and rank else None


def _fold_windows(name, elements, arguments):
    kernel = arguments["kernel_size"]
    rank = len(kernel)
    axes = tuple(range(-rank, 0))
    steps = [slice(None, None, step) for step in arguments.get("stride") or kernel]
    padding = [0] * (elements.ndim - rank) + arguments.get("padding", [0] * rank)

    def windows(array):
        padded = np.pad(array, [(each, each) for each in padding])
        return sliding_window_view(padded, kernel, axes)[(..., *steps, *[slice(None)] * rank)]

    unfolded = replace(elements, value=windows(elements.value), error=windows(elements.error))
    return estimates.reduce(name, unfolded, axes, inside=windows(np.ones(elements.shape, bool)))
