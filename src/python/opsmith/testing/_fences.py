"""Runs a call on tensors that lie amid known values, which show where a kernel went."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

import opsmith

from .._native import DType, Tensor
from ._call import Call
from ._errors import OP_ERRORS, CheckError
from ._outputs import Outputs, count_of, describe, differs, label_results, values_of

Sizes = Sequence[int]

_ALIGNMENT = 64  # elements, so at least a cache line
_LEAST_MARGIN = 1024
_STALE_BLOCKS = 4


def filling(dtype: DType, which: int) -> float:
    """One of two values that differ. An element that holds each in turn was never written."""
    if dtype == DType.bool:
        return (False, True)[which]
    return (-768.0, np.nan)[which] if dtype.is_floating_point else (85, 106)[which]


def _packed(sizes: Sizes, order: Sequence[int], *, step: int = 1, padding: int = 0) -> list[int]:
    """The strides that put the dimensions in this order, the outermost first."""
    strides = [0] * len(sizes)
    for dim in reversed(order):
        strides[dim] = step
        step *= max(sizes[dim], 1) + padding
        padding = 0
    return strides


def _in_order(sizes: Sizes, *, step: int = 1, padding: int = 0) -> list[int]:
    return _packed(sizes, range(len(sizes)), step=step, padding=padding)


@dataclass(frozen=True)
class Layout:
    strides: Callable[[Sizes], list[int]]
    least_rank: int = 0
    offset: int = 0


LAYOUTS = {
    "contiguous": Layout(_in_order),
    "transposed": Layout(lambda sizes: _packed(sizes, range(len(sizes))[::-1]), 2),
    "channels_last": Layout(lambda sizes: _packed(sizes, [0, *range(2, len(sizes)), 1]), 3),
    "stepped": Layout(lambda sizes: _in_order(sizes, step=2), 1),
    "padded": Layout(lambda sizes: _in_order(sizes, padding=3), 2),
    "reversed": Layout(lambda sizes: [-stride for stride in _in_order(sizes)], 1),
    "broadcast": Layout(lambda sizes: [0, *_in_order(sizes[1:])], 1),
    "offset": Layout(_in_order, offset=1),
}


class Fenced:
    """A tensor with the given strides, in the middle of a buffer that holds `fill`."""

    def __init__(
        self, model: Tensor, strides: Sizes, device: str, fill: float, *, margin: int
    ) -> None:
        sizes = model.shape
        order = sorted(range(len(sizes)), key=lambda dim: (-abs(strides[dim]), -sizes[dim]))
        order = [dim for dim in order if strides[dim]]
        steps = [abs(strides[dim]) for dim in order]
        # With no op that sets strides, a dense block is cut down to them.
        extents = [sizes[order[0]]] if order else []
        extents += [outer // inner for outer, inner in pairwise([*steps, 1])]
        extents[1:-1] = [
            max(e, sizes[dim]) for e, dim in zip(extents[1:-1], order[1:], strict=True)
        ]
        self._start, self._span, self._fill = margin, int(np.prod(extents)), fill
        length = self._span + 2 * margin
        self._buffer = opsmith.full([length], fill, dtype=model.dtype, device=device)

        block = self._buffer[margin : margin + self._span].view(extents or [1])
        block = block[(*(slice(sizes[dim]) for dim in order), 0)]
        block = block.permute([order.index(dim) for dim in sorted(order)])
        signs = (slice(None, None, 1 if s > 0 else -1) if s else None for s in strides)
        self._elements: Tensor = block[(*signs, ...)]
        self.tensor: Tensor = self._elements.expand(list(sizes)).rename(*model.names or [None])

    @classmethod
    def holding(cls, source: Tensor, layout: str, which: int, *, margin: int) -> "Fenced":
        chosen = LAYOUTS[layout]
        strides, fill = chosen.strides(source.shape), filling(source.dtype, which)
        fenced = cls(source, strides, str(source.device), fill, margin=margin + chosen.offset)
        kept = (slice(size) for size in fenced._elements.shape)
        fenced._elements.copy_(source.rename(None)[(*kept, ...)])
        return fenced

    def verify_surroundings(self, label: str) -> None:
        """Wipes the tensor."""
        self._elements.copy_(opsmith.full([], self._fill, dtype=self.tensor.dtype))
        places = np.flatnonzero(differs(values_of(self._buffer), self._fill)) - self._start
        if not places.size:
            return
        where = "between the elements"
        if places[0] < 0:
            where = "before the start"
        elif places[-1] >= self._span:
            where = "past the end"
        raise CheckError(
            f"the op wrote {places.size} element{'s' * (places.size > 1)} {where} of {label}, "
            f"which is {describe(self.tensor.dtype, self.tensor.shape)}"
        )


def margin_for(tensors: Sequence[Tensor]) -> int:
    """Room for a kernel that takes one tensor's sizes for another's, or doubles an index."""
    largest = max((tensor.numel() for tensor in tensors), default=0)
    return _LEAST_MARGIN + 2 * largest // _ALIGNMENT * _ALIGNMENT


def foresee(call: Call) -> list[Tensor] | None:
    """The tensors that the op would return, if meta can tell."""
    on_meta = call.to("meta")
    if on_meta.device != "meta":
        return None
    try:
        returned = on_meta.invoke()
    except OP_ERRORS:
        return None
    return [each for each in label_results(returned).values() if isinstance(each, Tensor)]


@dataclass(frozen=True)
class FencedRun:
    outputs: Outputs
    has_fenced_results: bool  # whether a kernel wrote straight into the buffers


def run_fenced(
    call: Call, layouts: dict[str, str] | None = None, *, around: int = 0, beneath: int = 0
) -> FencedRun:
    """`around` picks the filling about the arguments, and `beneath` that of the results."""
    margin = margin_for([*call.tensors.values()])
    inputs = {
        label: Fenced.holding(
            tensor, (layouts or {}).get(label, "contiguous"), around, margin=margin
        )
        for label, tensor in call.tensors.items()
    }
    call = call.with_tensors(lambda label, _: inputs[label].tensor)
    before = {label: values_of(tensor) for label, tensor in call.tensors.items()}

    entry = call.op.model.entry
    foreseen = foresee(call)
    if foreseen is None and entry.has_kernels and entry.has_out:
        foreseen = [*label_results(call.private().invoke()).values()]
    foreseen = foreseen or []
    margin = max(margin, margin_for(foreseen))
    outs = [
        Fenced(each, each.strides, call.device, filling(each.dtype, beneath), margin=margin)
        for each in (foreseen if entry.has_kernels and entry.has_out else [])
    ]
    if outs:
        tensors = tuple(out.tensor for out in outs)
        returned = call.invoke(out=tensors if tensors[1:] else tensors[0])
    else:
        _spoil_free_memory(foreseen, call.device, beneath)
        returned = call.invoke()
    outputs = call.outputs(returned)

    for label, tensor in call.tensors.items():
        changed = differs(values_of(tensor), before[label])
        if changed.any() and not call.is_mutated(label):
            raise CheckError(
                f"the op changed {label} in {count_of(changed)}, but it is not marked Tensor(a!)"
            )
    for label, fenced in (*zip(outputs, outs, strict=False), *inputs.items()):
        fenced.verify_surroundings(label)
    pairs = zip(outs, foreseen, strict=False)
    return FencedRun(outputs, bool(outs) and all(_same_layout(o.tensor, f) for o, f in pairs))


def _same_layout(left: Tensor, right: Tensor) -> bool:
    return left.strides == right.strides or (left.is_contiguous() and right.is_contiguous())


def _spoil_free_memory(results: list[Tensor], device: str, which: int) -> None:
    """Freed blocks are handed out again, so what the op allocates tends to start as these."""
    blocks = [
        opsmith.full(list(each.shape), filling(each.dtype, which), dtype=each.dtype, device=device)
        for each in results * _STALE_BLOCKS
    ]
    blocks.clear()
