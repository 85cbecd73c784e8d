"""A short way to record the usual call: on plain tensors, of an op with its own gradient.

It skips the hidden backward op, and leaves it to PyTorch to sum and cast the gradients.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from .. import _native
from ._autograd import refuse_second_derivative, values_read
from ._backward import save_call
from ._description import Op, Values
from ._values import make_converter, our_dtype


def suits(op: Op) -> bool:
    has_lists = any(each.is_tensor and each.is_list for each in (*op.arguments, *op.results))
    gives_tensors = bool(op.results) and all(result.is_tensor for result in op.results)
    return op.gradient == "ByRules" and gives_tensors and not has_lists and not op.constants


class _Plan(NamedTuple):
    """For one choice of wanted gradients. A place counts the arguments and then the results."""

    mask: int
    read: list[int]
    unread: list[int]  # the other tensors


class Recorder:
    def __init__(self, op: Op, call: Callable[[Values], Values]) -> None:
        self.op, self.call = op, call
        self.parameters = [*op.arguments, *op.results]
        self.convert = make_converter(self.parameters)
        self._plans: dict[tuple[bool, ...], _Plan] = {}

    def plan(self, wanted: tuple[bool, ...]) -> _Plan:
        if wanted not in self._plans:
            arguments = [index for index, is_wanted in enumerate(wanted) if is_wanted]
            read = values_read(self.op, arguments)
            tensors = [index for index, each in enumerate(self.parameters) if each.is_tensor]
            self._plans[wanted] = _Plan(
                sum(1 << index for index in arguments),
                [index for index in tensors if index in read],
                [index for index in tensors if index not in read],
            )
        return self._plans[wanted]


class OpsmithEagerOp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, recorder: Recorder, *arguments: Any) -> Any:
        results = recorder.call(arguments)
        plan = recorder.plan(ctx.needs_input_grad[1:])
        values = [*arguments, *results]
        ctx.save_for_backward(*[values[index] for index in plan.read])
        for index in plan.read:
            values[index] = None
        for index in plan.unread:
            if (tensor := values[index]) is not None:
                values[index] = (tensor.shape, tensor.stride(), tensor.dtype)
        ctx.kept = (recorder, plan, values)
        return results[0] if len(results) == 1 else tuple(results)

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        recorder, plan, kept = ctx.kept
        op, values = recorder.op, list(kept)
        refuse_second_derivative(op)
        for index, tensor in zip(plan.read, ctx.saved_tensors, strict=True):
            values[index] = tensor
        if torch._C._len_torch_dispatch_stack() or not all(map(_is_plain, grads)):
            return None, *_through_dispatcher(op, plan, values, grads)

        for index in plan.unread:
            if values[index] is not None:
                sizes, strides, dtype = values[index]
                values[index] = _native.stand_in(sizes, strides, our_dtype(dtype))
        plain = [grad.resolve_neg() for grad in grads]
        found = iter(
            _native.torch_gradients(
                op.schema, recorder.convert(values), plain, plan.mask, None, None
            )
        )
        gradients: list[torch.Tensor | None] = [None] * len(op.arguments)
        for index, argument in enumerate(op.arguments):
            if argument.is_tensor and values[index] is not None:
                if given := next(found):
                    # PyTorch adds to a gradient in place if it knows of no other owner.
                    gradient, is_own = given
                    gradients[index] = gradient if is_own else gradient.clone()
                elif plan.mask >> index & 1:
                    gradients[index] = grads[0].new_zeros(values[index].shape)
        return None, *gradients


def _is_plain(grad: torch.Tensor) -> bool:
    return type(grad) is torch.Tensor and torch._C._has_storage(grad) and not grad._is_zerotensor()


def _through_dispatcher(op: Op, plan: _Plan, values: list[Any], grads: Values) -> list[Any]:
    """For a backward pass that is traced, watched or batched, though its forward was not."""
    for index in plan.unread:
        if values[index] is not None:
            sizes, strides, dtype = values[index]
            values[index] = torch.empty_strided(sizes, strides, dtype=dtype, device=grads[0].device)
    wanted = [bool(plan.mask >> index & 1) for index in range(len(op.arguments))]
    by_tensor = [w for w, v in zip(wanted, values, strict=False) if isinstance(v, torch.Tensor)]
    call, saved = save_call(op, values, set(plan.read), by_tensor, None)
    gradients = iter(call.gradients(saved, grads))
    return [next(gradients) if is_wanted else None for is_wanted in wanted]
