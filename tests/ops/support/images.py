"""Layouts and an exact comparison for the tests of convolutions and pooling."""

import torch


def channels_last(x):
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


def with_gaps(x):
    return torch.stack([x, x + 1], -1)[..., 0]


def assert_equal(got, want):
    torch.testing.assert_close(torch.from_dlpack(got), want, rtol=0, atol=0, equal_nan=True)
