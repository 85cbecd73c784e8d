"""The activations over their whole range, against their definitions in many digits."""

import math

import mpmath
import pytest
import torch

import opsmith

from .support.exchange import to_opsmith, to_torch
from .support.rounding import run

_SELU = mpmath.mpf("1.0507009873554804934"), mpmath.mpf("1.6732632423543772848")

DEFINITIONS = {
    "celu": lambda x: x if x > 0 else mpmath.expm1(x),
    "elu": lambda x: x if x > 0 else mpmath.expm1(x),
    "hardsigmoid": lambda x: min(max(x + 3, 0), 6) / 6,
    "hardswish": lambda x: x * min(max(x + 3, 0), 6) / 6,
    "lisht": lambda x: x * mpmath.tanh(x),
    "log_sigmoid": lambda x: -mpmath.log1p(mpmath.exp(-x)),
    "logcosh": lambda x: mpmath.log(mpmath.cosh(x)),
    "mish": lambda x: x * mpmath.tanh(mpmath.log1p(mpmath.exp(x))),
    "selu": lambda x: _SELU[0] * (x if x > 0 else _SELU[1] * mpmath.expm1(x)),
    "softsign": lambda x: x / (1 + abs(x)),
    "tanhshrink": lambda x: x - mpmath.tanh(x),
}

# What minus and plus infinity give.
LIMITS = {
    "celu": (-1, math.inf),
    "elu": (-1, math.inf),
    "hardsigmoid": (0, 1),
    "hardtanh": (-1, 1),
    "leaky_relu": (-math.inf, math.inf),
    "lisht": (math.inf, math.inf),
    "log_sigmoid": (-math.inf, 0),
    "logcosh": (math.inf, math.inf),
    "relu6": (0, 6),
    "softshrink": (-math.inf, math.inf),
    "softsign": (-1, 1),
    "tanhshrink": (-math.inf, math.inf),
}


def points(dtype):
    sizes = torch.cat(
        [torch.logspace(-9, 0, 60), torch.linspace(0.51, 24, 120), torch.tensor([70])]
    )
    return torch.cat([sizes, -sizes]).to(dtype)


def assert_within_ulps(actual, function, inputs, ulps, floor=0.0):
    with mpmath.workdps(120):
        exact = [float(function(mpmath.mpf(x))) for x in inputs.tolist()]
    eps = torch.finfo(inputs.dtype).eps
    expected = torch.tensor(exact, dtype=torch.float64)
    torch.testing.assert_close(actual.double(), expected, rtol=ulps * eps, atol=floor * eps)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", DEFINITIONS)
def test_values_keep_their_digits_near_zero_and_in_the_tails(name, dtype):
    x = points(dtype)
    assert_within_ulps(run(name, x), DEFINITIONS[name], x, ulps=6)


@pytest.mark.parametrize("name", DEFINITIONS)
def test_slopes_keep_their_digits(name, device):
    x = points(torch.float32)
    leaf = to_opsmith(x).to(device).requires_grad_()
    getattr(opsmith, name)(leaf).sum().backward()
    crosses_zero = name in ("hardswish", "mish")
    slopes = to_torch(leaf.grad)
    assert_within_ulps(slopes, lambda x: mpmath.diff(DEFINITIONS[name], x), x, 12, crosses_zero)


@pytest.mark.parametrize("name", LIMITS)
def test_infinities_give_the_limits(name):
    assert tuple(run(name, torch.tensor([-math.inf, math.inf])).tolist()) == LIMITS[name]


@pytest.mark.parametrize("name", sorted({*DEFINITIONS, *LIMITS, "rrelu"}))
def test_nan_gives_nan(name):
    assert run(name, torch.tensor([math.nan])).isnan().all()


@pytest.mark.parametrize("name", DEFINITIONS)
def test_the_largest_floats_have_finite_slopes(name, device):
    largest = torch.finfo(torch.float32).max
    leaf = opsmith.tensor([-largest, largest], device=device).requires_grad_()
    getattr(opsmith, name)(leaf).backward(opsmith.ones_like(leaf.detach()))
    assert to_torch(leaf.grad).isfinite().all()


def test_a_negative_bound_of_hardtanh_does_not_wrap_in_uint8():
    x = torch.tensor([0, 3, 200], dtype=torch.uint8)
    assert opsmith.hardtanh(x).tolist() == [0, 1, 1]
    assert opsmith.hardtanh(x, -5, 255).tolist() == [0, 3, 200]
    with pytest.raises(ValueError, match="max_val >= 0"):
        opsmith.hardtanh(x, -5, -1)


def test_glu_tells_the_size_that_it_cannot_halve():
    with pytest.raises(ValueError, match=r"self.shape is \[2, 3\]"):
        opsmith.glu(torch.zeros(2, 3))


def test_rrelu_draws_each_slope_and_its_gradient_uses_the_same(device):
    x = opsmith.full([4000], -1.0, device=device).requires_grad_()
    y = opsmith.rrelu(x, 0.2, 0.6, True)
    y.sum().backward()
    slopes = -to_torch(y.detach())
    assert torch.equal(slopes, to_torch(x.grad))
    counts = torch.histc(slopes, 4, 0.2, 0.6)
    assert counts.sum() == 4000
    assert counts.min() > 850
