"""Inputs and checks that the tests of products, attention and linear algebra share."""

import math

import pytest
import torch

import opsmith

from .exchange import to_opsmith, to_torch
from .thread_counts import on_each_thread_count

HALVES = [opsmith.float16, opsmith.bfloat16]
FLOATS = [*HALVES, opsmith.float32, opsmith.float64]


def integers(*sizes, dtype=opsmith.float32):
    """From -3 to 3, so that sums of their products are exact in float32."""
    return to_opsmith(torch.randint(-3, 4, sizes, generator=_generator(sizes))).to(dtype)


def normal(*sizes, dtype=opsmith.float32, seed=0):
    values = torch.randn(sizes, dtype=torch.float64, generator=_generator(sizes, seed))
    return to_opsmith(values).to(dtype)


def wide(tensor):
    """The values as a float64 tensor of PyTorch's."""
    return to_torch(tensor.to(opsmith.float64).contiguous())


def assert_rounded_once(result, exact):
    """`result` is the float64 `exact`, rounded to its dtype."""
    rounded = wide(to_opsmith(exact).to(result.dtype))
    torch.testing.assert_close(wide(result), rounded, rtol=0, atol=0, equal_nan=True)


def assert_near(result, exact, atol=0.0):
    """`result` is within one rounding to 16 bits, or a few to a wider type, of `exact`."""
    rtol = {"float16": 2**-10, "bfloat16": 2**-7, "float32": 4e-6, "float64": 1e-13}
    torch.testing.assert_close(
        wide(result), exact, rtol=rtol[result.dtype.name], atol=atol, equal_nan=True
    )


def assert_threads_change_no_bit(compute):
    alone, *others = map(wide, on_each_thread_count(compute))
    assert all(torch.equal(alone, other) for other in others)


def assert_refused(op, arguments, options, error, message):
    """On the CPU and on meta. A tuple among the arguments stands for a tensor of those sizes."""

    def made(argument, device):
        if isinstance(argument, list):
            return [made(item, device) for item in argument]
        if isinstance(argument, tuple):
            return opsmith.zeros(argument, device=device)
        return argument.to(device) if isinstance(argument, opsmith.Tensor) else argument

    for device in ("cpu", "meta"):
        with pytest.raises(error) as caught:
            getattr(opsmith, op)(*made(arguments, device), **options)
        assert str(caught.value).startswith(op)
        assert message in str(caught.value)


def _generator(sizes, seed=0):
    return torch.Generator().manual_seed(math.prod(sizes) + sum(sizes[:1]) + 1000 * seed)
