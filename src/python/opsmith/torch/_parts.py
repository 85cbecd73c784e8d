"""Runs a composite as calls of bridged ops, which PyTorch then records and traces."""

from typing import Any

from ._description import Op, Values, ops_of
from ._expressions import evaluate
from ._signatures import call_public
from ._values import TORCH_DTYPES, tensors_of


def run_parts(op: Op, values: Values) -> Any:
    assert op.parts is not None
    names = op.named(values)
    _check_dtype(op, names)
    _check_requirements(op, names)
    try:
        for name, value in op.lets:
            names[name] = evaluate(value, names, _call)
        result = evaluate(op.parts, names, _call)
    except Exception as error:
        error.add_note(f"in {op.schema.library}::{op.full_name}")
        raise
    return result if op.results else None


def _call(callee: tuple[str, str, bool], values: list[Any]) -> Any:
    namespace, name, in_place = callee
    op = ops_of(namespace)[name]
    if op.takes_names:
        raise ValueError(f"{op.schema.name}: PyTorch's tensors have no dimension names")
    return call_public(op, values, in_place)


def _check_dtype(op: Op, names: dict[str, Any]) -> None:
    """Holds the `dtype` argument, or else the first tensor, to the entry's `dtypes`."""
    given = [("dtype", names["dtype"])] if _has_dtype(op, names) else []
    if not given and (first := next((each for each in op.arguments if each.is_tensor), None)):
        given = [(first.name, tensor.dtype) for tensor in tensors_of(names[first.name])]
    allowed = op.schema.dtypes
    for name, dtype in given:
        if not any(TORCH_DTYPES[each] == dtype for each in allowed):
            listed = ", ".join(each.name for each in allowed)
            raise TypeError(f"{op.schema.name}: {name} must be one of {listed}, but is {dtype}")


def _has_dtype(op: Op, names: dict[str, Any]) -> bool:
    is_declared = any((each.name, each.base) == ("dtype", "ScalarType") for each in op.arguments)
    return is_declared and names["dtype"] is not None


def _check_requirements(op: Op, names: dict[str, Any]) -> None:
    for text, test, shown in op.checks:
        if not evaluate(test, names):
            found = " and ".join(f"{name} is {evaluate(value, names)}" for name, value in shown)
            raise ValueError(f"{op.schema.name}: expected {text}{found and ', but '}{found}")
