"""Records a call in PyTorch's graph, by the rules of the op's gradient."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.autograd import forward_ad

from ._backward import save_call
from ._description import Op, Values
from ._values import copy_shared, map_tensors, tensors_of


def needs_history(values: Values) -> bool:
    """Also true in forward mode, which must then refuse the op and not drop its tangents."""
    if torch.is_grad_enabled() and torch._C._any_requires_grad(*values):
        return True
    return forward_ad._current_level >= 0 and any(
        forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors_of(values)
    )


def record(
    op: Op,
    values: Values,
    run: Callable[[Values], Values],
    low: torch.dtype | None = None,
    seed: torch.Tensor | None = None,
) -> Values:
    """Gives the results of `run(values)`, with a history. Backward draws from `seed` again."""
    values = [
        map_tensors(torch.Tensor.detach, value)
        if _is_constant(op, i) and not each.mutated
        else value
        for i, (each, value) in enumerate(zip(op.arguments, values, strict=True))
    ]
    if not needs_history(values):
        return run(values)
    _check_may_change(op, values)
    call = _Call(op, values, run, low, seed)
    outputs = iter(OpsmithOp.apply(call, *tensors_of(values)))
    results: Values = map_tensors(lambda _: next(outputs), call.results)
    return results


def values_read(op: Op, wanted: list[int]) -> set[int]:
    """By the gradients of these arguments, as places among the arguments and then the results."""
    names = [argument.name for argument in op.arguments]
    if op.gradient == "ByParts":  # it is written in C++ on other ops, and is run again
        return set(range(len(names)))
    reads = (read for index in wanted for read in op.reads.get(names[index], ()))
    return {names.index(read) if isinstance(read, str) else len(names) + read for read in reads}


def refuse_second_derivative(op: Op) -> None:
    if torch.is_grad_enabled():
        raise RuntimeError(
            f"backward of {op.schema.name}: the gradient has no gradient, so drop create_graph"
        )


def _check_may_change(op: Op, values: Values) -> None:
    """PyTorch makes the same check, but only once the tensor has been written."""
    for argument, value in zip(op.arguments, values, strict=True):
        for tensor in tensors_of(value) if argument.mutated else ():
            owner = tensor if tensor._base is None else tensor._base
            if tensor.requires_grad and owner.is_leaf:
                raise RuntimeError(
                    f"{op.schema.name}: {argument.name} is a leaf that requires grad, or a view of "
                    "one, so it can be changed only under no_grad"
                )


def _is_constant(op: Op, argument: int) -> bool:
    return op.gradient == "Constant" or op.arguments[argument].name in op.constants


@dataclass
class _Call:
    op: Op
    values: Values
    run: Callable[[Values], Values]
    low: torch.dtype | None
    seed: torch.Tensor | None
    results: Values = field(default_factory=list)

    def wanted(self, requires_grad: Values) -> tuple[list[bool], set[int]]:
        """A flag for each tensor of the arguments, and the values that those gradients read."""
        flags = iter(requires_grad)
        by_argument = [
            [next(flags) and not _is_constant(self.op, index) for _ in tensors_of(value)]
            for index, value in enumerate(self.values)
        ]
        arguments = [index for index, own in enumerate(by_argument) if any(own)]
        return [flag for own in by_argument for flag in own], values_read(self.op, arguments)

    def unreturned(self) -> list[torch.Tensor]:
        """What the op changes without returning it, and whose history must then end in an error.

        With a stated gradient, such a tensor that has no history is state, as a running mean is.
        """
        returned = {result.alias for result in self.op.results if result.mutated}
        is_state = self.op.gradient in ("ByRules", "Constant")
        return [
            tensor
            for argument, value in zip(self.op.arguments, self.values, strict=True)
            if argument.mutated and argument.alias not in returned
            for tensor in tensors_of(value)
            if tensor.requires_grad or (tensor.is_floating_point() and not is_state)
        ]


class OpsmithOp(torch.autograd.Function):
    """Its outputs are the tensors of the results, and then those of `unreturned`."""

    @staticmethod
    def forward(ctx: Any, call: _Call, *_: torch.Tensor) -> tuple[torch.Tensor, ...]:
        op = call.op
        wanted, reads = call.wanted(ctx.needs_input_grad[1:])
        by_argument = zip(op.arguments, call.values, strict=True)
        changed = tensors_of([value for each, value in by_argument if each.mutated])
        before = [
            copy_shared(value, changed) if changed and index in reads else value
            for index, value in enumerate(call.values)
        ]
        unreturned = call.unreturned()
        results = call.results = call.run(call.values)
        ctx.call, saved = save_call(op, [*before, *results], reads, wanted, call.low)
        ctx.save_for_backward(*saved, *tensors_of(call.seed))
        ctx.wanted, ctx.result_count = wanted, len(tensors_of(results))
        ctx.set_materialize_grads(False)
        by_result = list(zip(op.results, results, strict=True))
        ctx.mark_dirty(*tensors_of([v for each, v in by_result if each.mutated]), *unreturned)
        if op.gradient == "Constant":
            ctx.mark_non_differentiable(*tensors_of([v for r, v in by_result if not r.mutated]))
        return (*tensors_of(results), *unreturned)

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        op = ctx.call.op
        refuse_second_derivative(op)
        of_results, of_unreturned = grads[: ctx.result_count], grads[ctx.result_count :]
        if any(ctx.wanted) and any(grad is not None for grad in of_unreturned):
            raise RuntimeError(
                f"backward of {op.schema.name}: the op has no gradient for what it changed"
            )
        if not any(ctx.wanted) or all(grad is None for grad in of_results):
            return (None,) * (1 + len(ctx.wanted))
        gradients = iter(ctx.call.gradients(ctx.saved_tensors, of_results))
        return None, *(next(gradients) if is_wanted else None for is_wanted in ctx.wanted)
