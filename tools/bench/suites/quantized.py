"""The 8-bit ops, each beside our own float32 op of the same sizes."""

from collections.abc import Callable
from dataclasses import replace
from math import prod, sqrt
from typing import Any

import numpy as np

from ..results import OWN_FLOAT32, Target
from ..suite import Suite
from ..summary import LEAST_FOR_A_ROW
from ..workload import BYTES, Input, Library, Workload, dimensions
from .convolution import RESNET_18, conv
from .gemm import linear

_ZERO_POINT = 128  # of every tensor
_WHOLE_RANGE = (0, 256)

_LEGEND = (
    "The layers of ResNet-18 come first. In float32 their 3x3 filters are dilated by 2 down the "
    "columns, which keeps the multiply-adds and rules out Winograd's method."
)

_Functions = dict[str, Callable[..., Any]]


def _our_functions(scales: Any, bias: Any) -> _Functions:
    import opsmith

    unit = opsmith.tensor(1.0), opsmith.tensor(_ZERO_POINT, opsmith.uint8)
    rest = opsmith.tensor(scales), unit[1], *unit, opsmith.tensor(bias)
    return {
        "conv2d": lambda x, w, *settings: opsmith.quantized_conv2d(x, *unit, w, *rest, *settings),
        "linear": lambda x, w: opsmith.quantized_linear(x, *unit, w, *rest),
        "max_pool2d": opsmith.quantized_max_pool2d,
        "avg_pool2d": lambda x, *window: opsmith.quantized_avg_pool2d(x, *unit, *unit, *window),
        "round_trip": lambda x: opsmith.quantize(opsmith.dequantize(x, *unit), *unit),
    }


def _exact_functions(scales: Any, bias: Any) -> _Functions:
    """Their tensors hold bytes in float64."""
    import torch
    from torch.nn import functional

    def rounded(values: torch.Tensor) -> torch.Tensor:
        return (values.round() + _ZERO_POINT).clamp(0, 255).to(torch.uint8)

    def product(op: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
        def run(x: torch.Tensor, w: torch.Tensor, *settings: int) -> torch.Tensor:
            sums = op(x - _ZERO_POINT, w - _ZERO_POINT, torch.tensor(bias).double(), *settings)
            return rounded(sums * torch.tensor(scales).view(-1, *[1] * (sums.ndim - 2)))

        return run

    return {
        "conv2d": product(functional.conv2d),
        "linear": product(functional.linear),
        "max_pool2d": lambda x, *window: rounded(functional.max_pool2d(x - _ZERO_POINT, *window)),
        "avg_pool2d": lambda x, *window: rounded(functional.avg_pool2d(x - _ZERO_POINT, *window)),
        "round_trip": lambda x: x.to(torch.uint8),
    }


def _functions(library: Library, workload: Workload) -> _Functions:
    """A product gets a bias, and for each filter a scale with which few results saturate."""
    outputs, *terms = workload.inputs[-1].shape
    random = np.random.default_rng(0)
    scales = (random.uniform(0.005, 0.01, outputs) / sqrt(prod(terms))).astype(np.float32)
    bias = random.integers(-9999, 9999, outputs, np.int32)
    return (_our_functions if library is Library.OPSMITH else _exact_functions)(scales, bias)


def _beside(floats: Workload, statement: str) -> list[Workload]:
    inputs = tuple(replace(each, bounds=_WHOLE_RANGE) for each in floats.inputs[:2])
    return [
        replace(floats, statement=statement, inputs=inputs, dtype=BYTES, setup=_functions),
        floats,
    ]


def _conv(
    shape: tuple[int, ...], outputs: int, kernel: int, stride: int, *, groups: int = 1, last: bool
) -> list[Workload]:
    floats = conv(shape, outputs, kernel, stride, groups=groups, channels_last=last)
    if kernel == 3 and groups == 1:
        floats = replace(floats, statement=f"conv2d(a, b, c, {stride}, [2, 1], [2, 1])")
    return _beside(floats, f"conv2d(a, b, {stride}, {kernel // 2}, 1, {groups})")


def _on_images(name: str, statement: str, in_floats: str | None = None) -> list[Workload]:
    images = Input((1, 64, 112, 112), order=(0, 2, 3, 1))
    label = f"{name} {dimensions(*images.shape)}, channels-last"
    return _beside(Workload(label, in_floats or statement, (images,)), statement)


_LAYERS = [
    _conv((1, inputs, size, size), outputs, kernel, stride, last=last)
    for last in (True, False)
    for inputs, size, outputs, kernel, stride in RESNET_18
]
_OTHERS = [
    _conv((3, 61, 29, 31), 75, 3, 1, last=True),
    _conv((1, 256, 28, 28), 256, 3, 1, groups=32, last=True),
    _conv((1, 144, 56, 56), 144, 3, 1, groups=144, last=True),
    *(_beside(linear(rows, 768, 3072), "linear(a, b)") for rows in (1, 8, 128)),
    _on_images("max_pool2d 3x3 /2,", "max_pool2d(a, 3, 2, 1)"),
    _on_images("avg_pool2d 3x3 /2,", "avg_pool2d(a, 3, 2, 1)"),
    _on_images("dequantize and quantize, or two products,", "round_trip(a)", "a * 2 * 3"),
]
_LAYER_LABELS = "|".join(f"^{row[0].label}$" for row in _LAYERS)

SUITE = Suite(
    "8-bit ops",
    [each for row in (*_LAYERS, *_OTHERS) for each in row],
    (
        Target("8-bit convolution", 1.3, rows=_LAYER_LABELS, peer=OWN_FLOAT32),
        Target("8-bit ops", LEAST_FOR_A_ROW, peer=OWN_FLOAT32, statistic="worst row"),
    ),
    peers=(),
    legend=_LEGEND,
    has_limits=False,
)
