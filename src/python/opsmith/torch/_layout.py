"""Dense layouts, as an order of dimensions, which unlike strides holds for any sizes."""

from collections.abc import Sequence
from typing import Any

import torch


def dim_order(sizes: Sequence[int], strides: Sequence[int]) -> list[int]:
    """Outermost first. A repeated dimension has no place in memory, so its tensor has no order."""
    dims = list(range(len(sizes)))
    if 0 in sizes or 0 in strides:
        return dims
    # A dimension of size 1 has the stride of the one outside it.
    return sorted(dims, key=lambda dim: (-strides[dim], sizes[dim] == 1))


def dense_strides(sizes: Sequence[Any], order: Sequence[int]) -> list[Any]:
    strides: list[Any] = [1] * len(sizes)
    step: Any = 1
    for dim in reversed(order):
        strides[dim] = step
        step = step * torch.sym_max(sizes[dim], 1)
    return strides
