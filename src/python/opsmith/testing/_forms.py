"""Checks the `out=` and in-place forms against the plain one."""

import opsmith

from .._native import DType, Tensor
from ._call import Call
from ._compare import Expectation
from ._errors import CheckError, InapplicableError
from ._fences import LAYOUTS, Fenced, margin_for
from ._outputs import label_results

# Beside these, `out` can have any layout with a place for each element.
WIDER = "float64"
OVERLAPPING = "argument"


def check_out(call: Call, kind: str = "contiguous") -> None:
    """`out=` gives the same. `kind` is a layout, "float64", or "argument" to write over one."""
    results: dict[str, Tensor] = label_results(call.private().invoke())
    used = call.private()
    fences = {}
    if kind == OVERLAPPING:
        outs = _over_arguments(used, results)
    elif kind == WIDER:
        outs = [each.to(DType.float64, copy=True) for each in map(_blank, results.values())]
    else:
        if any(result.ndim < LAYOUTS[kind].least_rank for result in results.values()):
            raise InapplicableError(f"a result has too few dimensions to be {kind}")
        margin = margin_for([*call.tensors.values(), *results.values()])
        fences = {
            label: Fenced.holding(_blank(result), kind, 0, margin=margin)
            for label, result in results.items()
        }
        outs = [fenced.tensor for fenced in fences.values()]

    returned = used.invoke(out=tuple(outs) if outs[1:] else outs[0])
    if any(a is not b for a, b in zip(label_results(returned).values(), outs, strict=True)):
        raise CheckError("the op returned another tensor than out")
    expectation = Expectation(call, Call.run, "that without out=", same_dtypes=kind != WIDER)
    expectation.verify(used.outputs(returned))
    for label, fenced in fences.items():
        fenced.verify_surroundings(label)


def check_in_place(call: Call) -> None:
    """The in-place form leaves the result in its first argument."""
    used = call.private()
    first = used.arguments[call.op.model.signature.arguments[0].name]
    if not _is_alike(first, call.private().invoke()):
        raise InapplicableError("the first argument has not the sizes and dtype of the result")
    if used.invoke(suffix="_") is not first:
        raise CheckError("the op returned another tensor than its first argument")
    Expectation(call, Call.run, "that of the plain form").verify(used.outputs(first))


def _blank(result: Tensor) -> Tensor:
    blank = opsmith.ones(list(result.shape), dtype=result.dtype, device=result.device)
    return blank.rename(*result.names or [None])


def _is_alike(left: Tensor, right: Tensor) -> bool:
    return (left.shape, left.dtype, left.device) == (right.shape, right.dtype, right.device)


def _over_arguments(call: Call, results: dict[str, Tensor]) -> list[Tensor]:
    first, *others = results.values()
    for label, tensor in call.tensors.items():
        if _is_alike(tensor, first) and not call.is_mutated(label):
            return [tensor, *map(_blank, others)]
    raise InapplicableError("no argument has the sizes and dtype of the result")
