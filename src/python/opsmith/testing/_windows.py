"""The reductions of a window formula, with NumPy."""

from typing import Any

import numpy as np

from ._outputs import Array


def fold_windows(reduction: str, elements: Array, rank: int, arguments: dict[str, Any]) -> Array:
    """Over the last `rank` dimensions, one at a time: a window's total is a total of totals."""

    def setting(name: str, absent: Any) -> Array:
        return np.broadcast_to(arguments.get(name) or absent, rank)

    kernels = setting("kernel_size", ())
    settings = (kernels, setting("stride", kernels), setting("padding", 0), setting("dilation", 1))
    for axis, kernel, stride, padding, dilation in zip(range(-rank, 0), *settings, strict=True):
        size = elements.shape[axis]
        last = size + padding - dilation * (kernel - 1) - 1
        if arguments.get("ceil_mode"):
            last = min(last + stride - 1, size - 1)
        taps = np.arange(-padding, last + 1, stride)[:, None] + np.arange(kernel) * dilation
        inside = (taps >= 0) & (taps < size)
        windows = np.moveaxis(elements, axis, -1)[..., taps.clip(0, size - 1)]
        if reduction == "amax":
            totals = windows.max(-1, where=inside, initial=-np.inf)
        else:
            totals = windows.sum(-1, where=inside)
        if reduction == "mean":
            totals /= (taps < size + padding if arguments.get("count_include_pad") else inside).sum(
                -1
            )
        elements = np.moveaxis(totals, -1, axis)
    return elements
