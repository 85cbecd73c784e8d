"""Checking a call of ours against the same call in float64."""

import torch

from ..support.compare import widen
from ..support.exchange import describe, map_values, tensors_in
from ..support.rounding import run

LOW_TYPES = (torch.float16, torch.bfloat16)


def assert_near_exact(name, *args, ulps=2, atol=0.0, **kwargs):
    """Our result must have the first tensor's dtype, and be within `ulps` of the exact one."""
    dtype = tensors_in(args)[0].dtype
    actual = run(name, *args, **kwargs)
    exact = getattr(torch.ops.aten, name)(*map_values(widen, args), **kwargs)
    assert actual.dtype == dtype
    torch.testing.assert_close(
        actual.double(),
        exact,
        rtol=ulps * torch.finfo(dtype).eps,
        atol=atol,
        equal_nan=True,
        msg=lambda text: f"{name} of {describe(args)}: {text}",
    )


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def small_integers(*shape):
    """Values that every dtype but uint8 holds exactly, as it does short sums of their products."""
    return (noise(*shape) * 2).round().clamp(-3, 3)
