"""Running an op on random floats, and judging it by the float64 result."""

import math

import torch

import opsmith

from .exchange import to_opsmith, to_torch

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def run(name, *args, **kwargs):
    return to_torch(getattr(opsmith, name)(*to_opsmith(args), **to_opsmith(kwargs)))


def noise(*sizes, dtype=torch.float32, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(sizes, generator=generator, dtype=torch.float64).to(dtype)


def with_gaps(x):
    return torch.stack([x, torch.full_like(x, math.nan)], -1)[..., 0]


def assert_rounds(actual, exact, dtype):
    """`actual` is the float64 `exact`, computed in float32 or better and rounded to `dtype`."""
    assert actual.dtype == dtype
    noise_floor = 1e-13 if dtype == torch.float64 else 4e-6
    rtol = torch.finfo(dtype).eps / 2 + noise_floor
    torch.testing.assert_close(actual.double(), exact, rtol=rtol, atol=noise_floor, equal_nan=True)
