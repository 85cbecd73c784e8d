"""The scatters, the other ops that put elements in new places, and two norms over channels."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from ..results import Target
from ..suite import Suite
from ..workload import FLOAT32, HALVES, Input, Library, Workload, dimensions

Shape = tuple[int, ...]


def _reverse_sequence_in_torch(x: Any, lengths: Any, batch_dim: int, time_dim: int) -> Any:
    """PyTorch lacks the op. This is the usual gather, for the first two of three dimensions."""
    import torch

    steps, ends = torch.arange(x.size(time_dim)).unsqueeze(batch_dim), lengths.unsqueeze(time_dim)
    positions = torch.where(steps < ends, ends - 1 - steps, steps)
    return x.gather(time_dim, positions.unsqueeze(2).expand_as(x))


@dataclass(frozen=True)
class Indices:
    """A setup that gives two functions, and as `i` random integers from 0 up to `limit`."""

    limit: int
    shape: Shape
    expanded: Shape | None = None

    def __call__(self, library: Library, _: Workload) -> dict[str, Any]:
        values = np.random.default_rng(0).integers(0, self.limit, self.shape)
        if library is Library.OPSMITH:
            import opsmith

            lib, one_hot, reverse = opsmith, opsmith.one_hot, opsmith.reverse_sequence
        else:
            import torch

            lib, one_hot, reverse = torch, torch.nn.functional.one_hot, _reverse_sequence_in_torch
        index = lib.tensor(values).expand(self.expanded or self.shape)
        return {"i": index, "one_hot": one_hot, "reverse_sequence": reverse}

    def row(self, label: str, statement: str, *inputs: Input) -> Workload:
        return Workload(label, statement, inputs, setup=self, setup_bytes=8 * prod(self.shape))


def scatter(op: str, sizes: Shape, dim: int, terms: Shape, *, expands: bool = False) -> Workload:
    """`op` is a name, which for scatter_reduce is followed by the reduction."""
    name, *reduce = op.split()
    indices = Indices(sizes[dim], (terms[0], 1) if expands else terms, terms)
    arguments = f", '{reduce[0]}', include_self=False" if reduce else ""
    label = f"{op} dim {dim}, {dimensions(*terms)} into {dimensions(*sizes)}"
    # In place, the terms are so small that no number of calls changes the result.
    src = Input(terms, (0, 1e-30) if name.endswith("_") else None)
    statement = f"a.{name}({dim}, i, b{arguments})"
    return indices.row(label + ", expanded" * expands, statement, Input(sizes), src)


def instance_norm(shape: Shape, *, tracks: bool = False, channels_last: bool = False) -> Workload:
    images = Input(shape, order=(0, 2, 3, 1) if channels_last else None)
    channel = Input(shape[1:2], (0.5, 2))
    label = f"instance_norm {dimensions(*shape)}"
    label += ", running" * tracks + ", channels-last" * channels_last
    running = "d, e" if tracks else "None, None"
    statement = f"instance_norm(a, b, c, {running}, True, 0.1, 1e-5, False)"
    return Workload(label, statement, (images, *[channel] * (4 if tracks else 2)))


def local_response_norm(shape: Shape) -> Workload:
    label = f"local_response_norm {dimensions(*shape)}"
    return Workload(label, "local_response_norm(a, 5, 0.5)", (Input(shape),))


_MATRIX, _NODES, _EDGES = (512, 1024), (10_000, 64), (100_000, 64)

# In 16 bits too.
_COMMON_ROWS = [
    scatter("scatter_add", _MATRIX, 1, _MATRIX),
    scatter("scatter_add", _NODES, 0, _EDGES, expands=True),
    instance_norm((4, 64, 64, 64)),
]
_OTHER_ROWS = [
    scatter("scatter", _MATRIX, 1, _MATRIX),
    scatter("scatter", _MATRIX, 0, _MATRIX),
    scatter("scatter_add", _MATRIX, 0, _MATRIX),
    scatter("scatter_add", (10_000,), 0, (1_000_000,)),
    scatter("scatter_add", (1001, 37), 0, (20_011, 37), expands=True),
    scatter("scatter_add_", (64, 50_257), 1, (64, 50)),
    scatter("scatter_reduce amax", _MATRIX, 1, _MATRIX),
    scatter("scatter_reduce amax", _NODES, 0, _EDGES, expands=True),
    scatter("scatter_reduce mean", _NODES, 0, _EDGES, expands=True),
    Indices(1000, (512,)).row("one_hot 512 of 1000", "one_hot(i, 1000)"),
    Workload(
        "slice_scatter 8x256x128 into 8x1024x128",
        "slice_scatter(a, b, 1, 512, 768)",
        (Input((8, 1024, 128)), Input((8, 256, 128))),
    ),
    Indices(101, (32,)).row(
        "reverse_sequence 100x32x256", "reverse_sequence(a, i, 1, 0)", Input((100, 32, 256))
    ),
    instance_norm((3, 39, 77, 37), tracks=True),
    instance_norm((4, 64, 64, 64), channels_last=True),
    local_response_norm((4, 96, 55, 55)),
]

SUITE = Suite(
    "Scatters and channel norms",
    [*(each for row in _COMMON_ROWS for each in row.in_every_dtype()), *_OTHER_ROWS],
    (
        Target("scatters and channel norms, float32", 2, FLOAT32),
        Target("scatters and channel norms, 16-bit", 2, HALVES),
        Target("scatters and channel norms", 0.9, statistic="worst row"),
    ),
    peers=(Library.TORCH,),
    legend="An expanded index has one value for each row, as in graph networks.",
)
