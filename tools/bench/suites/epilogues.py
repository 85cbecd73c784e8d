"""linear_bias_act and conv_bias_act, each beside the ops that it stands for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import prod, sqrt
from typing import Any

from ..results import Target
from ..suite import Suite
from ..workload import Input, Library, Workload
from .convolution import conv
from .gemm import linear


def _in_parts(product: Callable[..., Any], ops: Any) -> Callable[..., Any]:
    """The product still adds the bias."""
    activations = {"relu": ops.relu, "gelu_tanh": partial(ops.gelu, approximate="tanh")}

    def run(*arguments: Any, activation: str = "none", residual: Any = None) -> Any:
        sums = product(*arguments) if residual is None else product(*arguments) + residual
        return sums if activation == "none" else activations[activation](sums)

    return run


def _functions(library: Library, _: Workload) -> dict[str, Any]:
    ops: Any
    if library in (Library.OPSMITH, Library.OWN_PARTS):
        import opsmith as ops
    else:
        from torch.nn import functional as ops
    if library is Library.OPSMITH:
        return {"linear_bias_act": ops.linear_bias_act, "conv_bias_act": ops.conv_bias_act}
    return {
        "linear_bias_act": _in_parts(ops.linear, ops),
        "conv_bias_act": _in_parts(ops.conv2d, ops),
    }


def _fused(product: Workload, call: str, activation: str, residual: Input | None) -> Workload:
    x, weight, bias = product.inputs
    # Results are checked to a share of their median, which a ReLU would otherwise make zero.
    bias = replace(bias, bounds=(0, sqrt(prod(weight.shape[1:]))))
    steps = ["residual"] * bool(residual) + [activation] * (activation != "none")
    return replace(
        product,
        label=f"{product.label}, {' and '.join(steps)}",
        statement=f"{call}, activation='{activation}'{', residual=d' if residual else ''})",
        inputs=(x, weight, bias, residual) if residual else (x, weight, bias),
        setup=_functions,
    )


def _linear(m: int, k: int, n: int, activation: str, *, residual: bool = False) -> Workload:
    addend = Input((m, n)) if residual else None
    return _fused(linear(m, k, n), "linear_bias_act(a, b, c", activation, addend)


def _conv(shape: tuple[int, ...], outputs: int, kernel: int, *, residual: bool = False) -> Workload:
    product = conv(shape, outputs, kernel, channels_last=True)
    addend = replace(product.inputs[0], shape=(shape[0], outputs, *shape[2:])) if residual else None
    return _fused(product, f"conv_bias_act(a, b, c, [1], [{kernel // 2}]", "relu", addend)


SUITE = Suite(
    "Fused epilogues",
    [
        _linear(64, 768, 3072, "gelu_tanh"),
        _linear(64, 768, 768, "none", residual=True),
        _linear(1001, 333, 517, "relu", residual=True),
        _conv((1, 64, 56, 56), 64, 3),
        _conv((1, 64, 56, 56), 64, 3, residual=True),
        _conv((1, 64, 56, 56), 256, 1, residual=True),
    ],
    (Target("fused epilogues", 1, peer=Library.OWN_PARTS.value, statistic="worst row"),),
    peers=(Library.OWN_PARTS,),
    legend="The parts are the product with its bias, the sum and the activation.",
    has_limits=False,
)
