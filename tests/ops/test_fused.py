"""Products and convolutions that apply a residual and an activation before they round."""

import math

import pytest
import torch

import opsmith

from .support.images import channels_last
from .support.reference import ACTIVATIONS
from .support.rounding import FLOATS, assert_rounds, noise, run

OWN_OPS = {
    "relu": opsmith.relu,
    "gelu": opsmith.gelu,
    "gelu_tanh": lambda x: opsmith.gelu(x, approximate="tanh"),
    "silu": opsmith.silu,
    "sigmoid": opsmith.sigmoid,
    "tanh": opsmith.tanh,
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_product_is_rounded_once(activation, dtype):
    x, w = noise(2, 19, 40, dtype=dtype), noise(70, 40, dtype=dtype) / 8
    bias, residual = noise(70, dtype=dtype), noise(19, 70, dtype=dtype)
    exact = ACTIVATIONS[activation](x.double() @ w.double().T + bias + residual)
    assert_rounds(run("linear_bias_act", x, w, bias, activation, residual), exact, dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", [torch.clone, channels_last])
@pytest.mark.parametrize(("kernel", "groups"), [(3, 1), (1, 1), (2, 3), (3, 24), (3, 12)])
def test_a_convolution_is_rounded_once(kernel, groups, layout, dtype):
    x, bias = noise(2, 24, 11, 15, dtype=dtype), noise(24, dtype=dtype)
    w = noise(24, 24 // groups, kernel, kernel, dtype=dtype) / 16
    sums = torch.conv2d(x.double(), w.double(), bias.double(), groups=groups)
    full = noise(*sums.shape, dtype=dtype, seed=1)
    for residual in (full, channels_last(full), full[0, :, :1]):
        options = {"groups": groups, "activation": "silu", "residual": residual}
        got = run("conv_bias_act", layout(x), w, bias, **options)
        assert_rounds(got, ACTIVATIONS["silu"](sums + residual), dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("activation", OWN_OPS)
def test_an_activation_is_the_op_of_that_name(activation, dtype):
    special = torch.tensor([math.inf, -math.inf, math.nan, 1e30, -1e30, 1e-30], dtype=dtype)
    x = torch.cat([torch.linspace(-6, 6, 301, dtype=dtype), special])[:, None]
    got = run("linear_bias_act", x, torch.ones(1, 1, dtype=dtype), None, activation)
    want = torch.from_dlpack(OWN_OPS[activation](x))
    # In the tail of a GELU, one rounding of the argument is some 40 roundings of the result.
    rtol = 64 * torch.finfo(dtype).eps
    torch.testing.assert_close(got, want, rtol=rtol, atol=0, equal_nan=True)


@pytest.mark.cpu_only
@pytest.mark.parametrize(("rows", "depth", "columns"), [(601, 90, 136), (103, 530, 200)])
@pytest.mark.parametrize("activation", ["none", "relu"])
def test_a_large_product_gives_the_bits_of_its_parts(rows, depth, columns, activation):
    x, w, bias = noise(rows, depth), noise(columns, depth), noise(columns)
    wide = noise(rows, 2 * columns, seed=1)
    wide[-1, 2] = math.nan
    sums = run("linear", x, w, bias)
    for residual in (None, wide[:, :columns], wide[:, ::2], wide[-1, :columns], wide[:, :1]):
        want = ACTIVATIONS[activation](sums if residual is None else sums + residual)
        got = run("linear_bias_act", x, w, bias, activation, residual)
        torch.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True)


def test_the_residual_may_be_the_output():
    x, w, y = noise(40, 50), noise(60, 50), noise(40, 60)
    want = run("linear_bias_act", x, w, None, "relu", y)
    opsmith.linear_bias_act(x, w, None, "relu", y, out=y)
    assert torch.equal(y, want)


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("op", ["linear_bias_act", "conv_bias_act"])
def test_a_bad_epilogue_is_refused(op, device):
    def call(**options):
        weight = (3, 4) if op == "linear_bias_act" else (3, 4, 2)
        return getattr(opsmith, op)(zeros((2, 4, 4)), zeros(weight), **options)

    def zeros(sizes, dtype=None):
        return opsmith.zeros(sizes, dtype=dtype, device=device)

    with pytest.raises(ValueError, match=f"^{op}: activation must be one of 'none', .*'ReLU'"):
        call(activation="ReLU")
    with pytest.raises(ValueError, match=r"residual must broadcast .* but has \[5\]"):
        call(residual=zeros((5,)))
    with pytest.raises(TypeError, match="residual must be float32 like input, but is float64"):
        call(residual=zeros((3,), opsmith.float64))
