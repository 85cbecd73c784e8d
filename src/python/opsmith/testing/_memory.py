"""Checks that an op keeps to its tensors, whatever their layout."""

from contextlib import suppress

import numpy as np

from .._native import Tensor
from ._agreement import check_reference, check_shape
from ._call import Call
from ._compare import Expectation
from ._errors import OP_ERRORS, CheckError, InapplicableError, NotRunError
from ._fences import LAYOUTS, filling, run_fenced
from ._outputs import Outputs, count_of, differs


def check_memory(call: Call) -> None:
    """The op fills its results, and neither writes nor depends on any other memory."""
    first = run_fenced(call)
    second = run_fenced(call, beneath=1).outputs
    for label, output in first.outputs.items():
        if label in call.tensors or second[label].values.shape != output.values.shape:
            continue
        unwritten = np.asarray(
            ~differs(output.values, filling(output.dtype, 0))
            & ~differs(second[label].values, filling(output.dtype, 1))
        )
        if unwritten.any():
            raise CheckError(f"{label}, which is {output}, is unwritten in {count_of(unwritten)}")

    def run(each: Call) -> Outputs:
        return first.outputs if each is call else run_fenced(each).outputs

    Expectation(call, run, "a run in which the output held other values before").verify(second)
    source = "a run with other values outside the arguments"
    Expectation(call, run, source).verify(run_fenced(call, around=1).outputs)

    entry = call.op.model.entry
    if (
        entry.body_kind == "kernels"
        and entry.signature.new_results
        and not first.has_fenced_results
    ):
        raise NotRunError(
            "the kernel cannot be given its output, so writes outside it are not seen"
        )


def check_layout(call: Call, layout: str, *names: str) -> None:
    """The op gives the same when these tensors have the layout."""
    if layout not in LAYOUTS:
        raise ValueError(f"check_layout: layout must be one of {', '.join(LAYOUTS)}")

    def repeat_first(label: str, tensor: Tensor) -> Tensor:
        if label not in names:
            return tensor
        repeated = tensor.rename(None)[:1].expand(list(tensor.shape)).contiguous()
        named: Tensor = repeated.rename(*tensor.names)
        return named

    if layout == "broadcast":
        call = call.with_tensors(repeat_first)
        try:
            call.run()
        except OP_ERRORS as error:
            raise InapplicableError(f"the op refuses repeated rows: {error}") from None
    try:
        # With NaN around it, a stray read shows even in an element that is multiplied by zero.
        actual = run_fenced(call, dict.fromkeys(names, layout), around=1).outputs
    except ValueError as error:
        if any(result.alias for result in call.op.model.signature.results):
            raise InapplicableError(f"there is no such view: {error}") from None
        raise
    Expectation(call, Call.run, "that for contiguous arguments").verify(actual)


def check_empty(call: Call) -> None:
    """The op refuses a call with empty tensors, or else gets it right."""
    try:
        run_fenced(call)
    except OP_ERRORS as error:
        raise InapplicableError(f"the op refuses the call: {error}") from None
    checks = {"memory": check_memory, "shape": check_shape, "reference": check_reference}
    for name, check in checks.items():
        if name not in call.op.model.entry.test.skip:
            with suppress(NotRunError):  # that check reports the gap itself
                check(call)
