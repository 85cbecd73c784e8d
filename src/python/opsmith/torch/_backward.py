"""The hidden op that gives an op's gradients, so that a compiled backward pass can call it.

It is passed the tensors whose elements the gradients read. The others are known by an outline and
their sizes, so that they can be freed.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import torch

from .. import _native
from ._description import Op, Parameter, Values
from ._layout import dense_strides, dim_order
from ._signatures import declare, hidden_op, signature
from ._values import examples, make_converter, our_low_type, tensors_of

ROLE = "backward"


class _Outline(NamedTuple):
    """What is known of a tensor even when its sizes are symbolic."""

    dtype: str
    device: str
    order: list[int]
    is_saved: bool
    is_wanted: bool

    def empty(self, sizes: Sequence[Any]) -> torch.Tensor:
        strides = dense_strides(sizes, self.order)
        dtype = getattr(torch, self.dtype)
        return torch.empty_strided(sizes, strides, dtype=dtype, device=self.device)


@dataclass(frozen=True)
class SavedCall:
    """All that a backward pass needs besides tensors."""

    op: Op
    outlines: str  # as JSON: a list for each tensor parameter, or null if it was None
    sizes: list[Any]  # of all the tensors, end to end
    others: list[Any]  # the values that are not tensors
    low: torch.dtype | None

    def gradients(self, saved: Sequence[torch.Tensor], of_results: Values) -> list[torch.Tensor]:
        """One for each wanted tensor, from one or None for each tensor of the results."""
        # A ZeroTensor has no memory to read.
        grads = [None if grad is None or grad._is_zerotensor() else grad for grad in of_results]
        if any(map(_is_batched, grads)):
            return self._for_each_in_batch(saved, grads)
        return self._call(saved, grads)

    def _call(self, saved: Sequence[torch.Tensor], grads: Values) -> list[torch.Tensor]:
        backward = hidden_op(self.op, ROLE)
        return list(backward([*saved], grads, self.outlines, self.sizes, self.low, *self.others))

    def _for_each_in_batch(
        self, saved: Sequence[torch.Tensor], grads: Values
    ) -> list[torch.Tensor]:
        """For `is_grads_batched`, whose own loop takes no op with a list of tensors."""
        torch._C._vmapmode_increment_nesting()
        # A device's backward thread does not inherit the level.
        level = max(torch._C._vmapmode_decrement_nesting(), 1)
        batches = {
            index: torch._remove_batch_dim(grad, level, 1, 0)
            for index, grad in enumerate(grads)
            if _is_batched(grad)
        }
        found = [
            self._call(saved, [batches[i][row] if i in batches else g for i, g in enumerate(grads)])
            for row in range(len(next(iter(batches.values()))))
        ]
        return [
            torch._add_batch_dim(torch.stack(rows), 0, level) for rows in zip(*found, strict=True)
        ]


def _is_batched(grad: torch.Tensor | None) -> bool:
    return grad is not None and torch._C._functorch.is_legacy_batchedtensor(grad)


def save_call(
    op: Op, values: Values, reads: set[int], wanted: Sequence[bool], low: torch.dtype | None
) -> tuple[SavedCall, list[torch.Tensor]]:
    """`values` has the arguments and then the results, and `reads` has places among them.

    `wanted` has a flag for each tensor of the arguments. Also gives the tensors to save.
    """
    flags = iter(wanted)
    outlines: list[list[_Outline] | None] = []
    sizes: list[Any] = []
    others, saved = [], []
    for index, (parameter, value) in enumerate(zip(_parameters(op), values, strict=True)):
        if not parameter.is_tensor:
            others.append(value)
            continue
        listed = []
        for tensor in tensors_of(value):
            order = dim_order(examples(tensor.shape), examples(tensor.stride()))
            dtype, device = str(tensor.dtype).removeprefix("torch."), str(tensor.device)
            listed.append(_Outline(dtype, device, order, index in reads, next(flags, False)))
            sizes += tensor.shape
            saved += [tensor] * (index in reads)
        outlines.append(None if value is None else listed)
    return SavedCall(op, json.dumps(outlines), sizes, others, low), saved


def backward_signature(op: Op) -> str:
    others = [each for each in _parameters(op) if not each.is_tensor]
    fixed = [
        "Tensor[] saved",
        "Tensor?[] grads",
        "str outlines",
        "SymInt[] sizes",
        "ScalarType? low",
    ]
    declared = [declare(replace(each, name=f"value{i}")) for i, each in enumerate(others)]
    return signature([*fixed, *declared], ["Tensor[]"])


def fake_gradients(_saved: Values, _grads: Values, outlines: str, sizes: Values, *_: Any) -> Values:
    return [
        outline.empty(shape) for outline, shape in _shaped(outlines, sizes) if outline.is_wanted
    ]


def real_gradients(
    op: Op,
    saved: Values,
    grads: Values,
    outlines: str,
    sizes: Values,
    low: torch.dtype | None,
    *others: Any,
) -> Values:
    shaped = _shaped(outlines, sizes)
    kept = iter(saved)
    tensors = (next(kept) if each.is_saved else _stand_in(each, shape) for each, shape in shaped)
    values = _rebuild(op, outlines, tensors, others)

    # The same call again, with gradients in the places of its results.
    count = len(shaped) - len(grads)
    filled = [
        _zeros(*place) if grad is None else grad.resolve_neg()
        for grad, place in zip(grads, shaped[count:], strict=True)
    ]
    of_results = _rebuild(op, outlines, iter([None] * count + filled), others)[len(op.arguments) :]

    places = [index for index, each in enumerate(_parameters(op)) if each.is_tensor]
    wanted = sum(
        1 << index
        for index, listed in zip(places, _parse(outlines), strict=True)
        if any(outline.is_wanted for outline in listed or ())
    )
    seed = next(map(int, kept), None)  # a call that drew random numbers saved it last
    found = _native.torch_gradients(op.schema, values, of_results, wanted, our_low_type(low), seed)
    return [
        _fit(op, gradient, outline, shape)
        for gradient, (outline, shape) in zip(found, shaped[:count], strict=True)
        if outline.is_wanted
    ]


def _parameters(op: Op) -> list[Parameter]:
    return [*op.arguments, *op.results]


@lru_cache(maxsize=1024)
def _parse(outlines: str) -> list[list[_Outline] | None]:
    return [listed and [_Outline(*each) for each in listed] for listed in json.loads(outlines)]


def _shaped(outlines: str, sizes: Values) -> list[tuple[_Outline, list[Any]]]:
    rest = iter(sizes)
    flat = (outline for listed in _parse(outlines) for outline in listed or ())
    return [(outline, list(islice(rest, len(outline.order)))) for outline in flat]


def _rebuild(op: Op, outlines: str, tensors: Iterator[Any], others: Values) -> Values:
    lists, rest = iter(_parse(outlines)), iter(others)

    def take(parameter: Parameter) -> Any:
        if not parameter.is_tensor:
            return next(rest)
        if (listed := next(lists)) is None:
            return None
        return list(islice(tensors, len(listed))) if parameter.is_list else next(tensors)

    parameters = _parameters(op)
    return make_converter(parameters)([take(parameter) for parameter in parameters])


def _stand_in(outline: _Outline, sizes: list[int]) -> _native.Tensor:
    strides = dense_strides(sizes, outline.order)
    return _native.stand_in(sizes, strides, _native.DType[outline.dtype])


def _zeros(outline: _Outline, sizes: list[int]) -> torch.Tensor:
    return torch.zeros((), dtype=getattr(torch, outline.dtype), device=outline.device).expand(sizes)


def _fit(
    op: Op, found: tuple[torch.Tensor, bool] | None, outline: _Outline, sizes: list[int]
) -> torch.Tensor:
    """The gradient as the fake kernel promised it: in memory of its own, like its argument."""
    if found is None:
        return outline.empty(sizes).zero_()
    gradient, is_own = found
    dtype = getattr(torch, outline.dtype)
    if list(gradient.shape) != sizes:
        try:
            gradient = gradient.to(torch.promote_types(gradient.dtype, dtype)).sum_to_size(sizes)
        except RuntimeError:
            raise ValueError(
                f"backward of {op.schema.name}: a tensor of sizes {sizes} cannot have a gradient "
                f"of sizes {list(gradient.shape)}"
            ) from None
        is_own = True
    is_alike = gradient.dtype == dtype and str(gradient.device) == outline.device
    if is_own and is_alike and gradient.permute(outline.order).is_contiguous():
        return gradient.as_strided_(sizes, dense_strides(sizes, outline.order))
    return outline.empty(sizes).copy_(gradient)
