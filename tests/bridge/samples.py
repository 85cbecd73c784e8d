"""A call of each op in library/ops.yaml, beside the same mathematics in plain PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F


@dataclass(frozen=True)
class Sample:
    op: str
    shapes: list  # of its tensors, where "n" is the size of the batch
    reference: Callable
    arrange: Callable = lambda *tensors: tensors
    keywords: dict = field(default_factory=dict)
    is_differentiable: bool = True
    is_symbolic: bool = True

    def overload(self, kinds):
        name, _, overload = self.op.partition(".")
        return getattr(getattr(kinds, name), overload or "default")

    def tensors(self, dtype=torch.float64, batch=3, requires_grad=None):
        wanted = self.is_differentiable if requires_grad is None else requires_grad
        shapes = ([batch if size == "n" else size for size in shape] for shape in self.shapes)
        return [torch.randn(shape, dtype=dtype, requires_grad=wanted) for shape in shapes]

    def function(self, kinds):
        op, arrange, keywords = self.overload(kinds), self.arrange, self.keywords
        return lambda *tensors: op(*arrange(*tensors), **keywords)


def _attend(q, k):
    scores = q @ k.mT / 2
    return scores.softmax(-1), scores


def _twice(x):
    return torch.stack([x, x])


SAMPLES = {
    "formula": Sample("scale", [("n", 4)], lambda x: 2 * x * x),
    "formula that broadcasts": Sample(
        "scale",
        [("n", 1, 4), (5, 1)],
        lambda x, gain: (x * gain * 0.5).clamp(max=0.25),
        lambda x, gain: (x, gain, 0.5),
        {"limit": 0.25},
    ),
    "transposed formula": Sample("scale", [(4, "n")], lambda x: 2 * x.T**2, lambda x: (x.T,)),
    "whole reduction": Sample("rms", [("n", 4)], lambda x: x.square().mean().sqrt()),
    "reduction": Sample(
        "rms",
        [("n", 4, 5)],
        lambda x: x.square().mean(-2, keepdim=True).sqrt(),
        lambda x: (x, [-2], True),
    ),
    "window": Sample(
        "peak",
        [(2, 3, "n")],
        lambda x: F.max_pool1d(x * x, 2, 2, 1, ceil_mode=True),
        lambda x: (x, [2], [2], [1], True),
    ),
    "composite": Sample(
        "mlp", [("n", 4), (6, 4), (5, 6)], lambda x, a, b: F.linear(F.gelu(F.linear(x, a)), b)
    ),
    "tuple": Sample("attend", [("n", 5, 4), ("n", 6, 4)], _attend),
    "list": Sample("join", [("n", 4), (2, 4)], lambda *xs: torch.cat(xs) / 2, lambda *xs: ([*xs],)),
    "overload": Sample("join.pair", [("n", 4), ("n", 2)], lambda *xs: torch.cat(xs, -1) / 2),
    "view": Sample("rows", [("n", 2, 4)], lambda x: x.view(-1, 4)),
    "awkward defaults": Sample("defaults", [("n", 4)], lambda x: x.sum(0, dtype=torch.float64)),
    "kernel": Sample("tile", [("n", 4)], _twice, lambda x: (x, 2)),
    "kernel with parts": Sample("tile_by_parts", [("n", 4)], _twice, lambda x: (x, 2)),
    "kernel without a shape": Sample(
        "tile.by_rule",
        [("n", 4)],
        _twice,
        lambda x: (x, 2, True),
        is_differentiable=False,
        is_symbolic=False,
    ),
    "C++ on other ops": Sample(
        "product_and_sum",
        [("n", 4), (4, 5)],
        lambda a, b: (a @ b, (a * a).sum()),
        is_symbolic=False,
    ),
    "C++ view": Sample("diagonal", [("n", "n")], torch.diagonal, is_symbolic=False),
    "in place": Sample(
        "scale_", [("n", 4), (4,)], lambda x, gain: 2 * x * gain, lambda x, gain: (x.clone(), gain)
    ),
    "factory without a device": Sample("ramp", [("n",)], lambda x: x + torch.arange(len(x))),
    "kernel that writes": Sample(
        "accumulate_",
        [("n", 4), ("n", 4)],
        lambda total, x: total * total + x,
        lambda total, x: (total.clone(), x, torch.zeros(())),
    ),
}
