"""Pooling, against PyTorch's float64 results."""

import math
import random
import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import opsmith

from .support.images import assert_equal, channels_last, with_gaps

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]


def integers(*sizes, dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(sizes))
    return torch.randint(-100, 100, sizes, generator=generator).to(dtype)


def check(op, x, *arguments):
    """The sums of these inputs are exact, so only the division and the last cast round."""
    want = getattr(torch.ops.aten, op)(x.double().contiguous(), *arguments).to(x.dtype)
    assert_equal(getattr(opsmith, op)(x, *arguments), want)


@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize("kind", ["max", "avg"])
def test_random_settings_match_float64(kind, dims):
    choose = random.Random(dims).choice
    for _ in range(200 if dims < 3 else 80):
        kernel = [choose([1, 2, 3, 4]) for _ in range(dims)]
        stride = [choose([1, 2, 3, 5]) for _ in range(dims)]
        padding = [choose(range(size // 2 + 1)) for size in kernel]
        sizes = [choose([7, 8])] * (dims - 1) + [choose([7, 20, 37, 90])]
        x = integers(2, choose([1, 3, 16, 19, 70]), *sizes, dtype=choose([*FLOATS, torch.int64]))
        x = choose([torch.clone, channels_last, with_gaps, lambda t: t[0]])(x)
        ceil_mode = choose([False, True])
        if kind == "max":
            rest = ([choose([1, 2]) for _ in range(dims)], ceil_mode)
        else:
            rest = (ceil_mode, choose([False, True]), choose([None, None, 3, -1]))[: 1 + dims]
        check(f"{kind}_pool{dims}d", x, kernel, stride, padding, *rest)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("layout", [torch.clone, channels_last])
@pytest.mark.parametrize(
    "sizes", [(1, 1, 301, 333), (1, 2, 9, 9001), (2, 67, 41, 43), (1, 530, 9, 9)]
)
def test_sizes_past_the_edges_of_tiles(sizes, layout, dtype):
    x = layout(integers(*sizes, dtype=dtype))
    check("max_pool2d", x, [3, 3], [2, 2], [1, 1])
    check("avg_pool2d", x, [3, 3], [1, 1], [1, 1])
    check("avg_pool2d", x, [4, 4], [3, 3], [2, 2], True, False)
    _, indices = opsmith.max_pool2d_with_indices(x, 3, 2, 1)
    assert_equal(indices, F.max_pool2d_with_indices(x.float().contiguous(), 3, 2, 1)[1])


@pytest.mark.parametrize("layout", [torch.clone, channels_last])
@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
def test_large_windows_of_volumes(dtype, layout):
    x = layout(integers(1, 3, 9, 12, 13, dtype=dtype))
    check("avg_pool3d", x, [7, 8, 9], [2, 3, 2], [3, 1, 0], True, False)
    check("max_pool3d", x, [5, 8, 9], [2, 3, 2], [2, 1, 0], [2, 1, 1], True)


@pytest.mark.parametrize("layout", [torch.clone, channels_last, with_gaps, lambda t: t[0]])
@pytest.mark.parametrize("dtype", [*FLOATS, torch.uint8, torch.int64], ids=str)
@pytest.mark.parametrize("channels", [1, 19, 40])
def test_indices_are_those_of_the_first_maximum_or_the_last_nan(channels, dtype, layout):
    x = integers(2, channels, 9, 11) // 30 + 4
    if dtype.is_floating_point:
        x = x.masked_fill(x == 0, math.nan).masked_fill(x == 1, -math.inf)
        x[..., :4, :4] = -math.inf
    x = layout(x.to(dtype) + (2**62 if dtype == torch.int64 else 0))
    settings = ([3, 2], [2, 1], [1, 1], [1, 2], True)
    expected = torch.ops.aten.max_pool2d_with_indices(x.contiguous(), *settings)
    for got, want in zip(opsmith.max_pool2d_with_indices(x, *settings), expected, strict=True):
        assert_equal(got, want)


@pytest.mark.parametrize("order", [1.0, 2.0, 3.0])
def test_a_power_sum_of_zero_has_a_finite_gradient(order, device):
    x = opsmith.zeros([1, 2, 2], device=device).requires_grad_()
    opsmith.lp_pool2d(x, order, 2).sum().backward()
    assert x.grad.tolist() == [[[float(order == 1)] * 2] * 2]


def test_float16_powers_may_pass_the_largest_float16():
    x = torch.full((1, 2, 2), 20000, dtype=torch.float16)
    assert opsmith.lp_pool2d(x, 2.0, 2, None).item() == 40000


@pytest.mark.parametrize("layout", [torch.clone, channels_last])
@pytest.mark.parametrize("size", [(1, 1), (1, 2), (5, 7), (23, 20), (40, 61), (0, 3)])
def test_adaptive_windows_cover_the_input(size, layout):
    x = layout(integers(2, 35, 23, 40))
    got = torch.from_dlpack(opsmith.adaptive_avg_pool2d(x, size))
    torch.testing.assert_close(got, F.adaptive_avg_pool2d(x.double(), size).float())


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_channels_last_stays_channels_last(device):
    x = opsmith.tensor(channels_last(integers(2, 3, 8, 8)), device=device)
    for op in (opsmith.max_pool2d, opsmith.avg_pool2d, opsmith.adaptive_avg_pool2d):
        assert op(x, 2).is_contiguous(opsmith.channels_last)
        assert op(opsmith.contiguous(x), 2).is_contiguous()


@pytest.mark.parametrize("channels", [2, 20])
def test_reversed_and_broadcast_input(channels):
    x = integers(1, channels, 1, 50).numpy()[:, ::-1, :, ::-1]
    x = np.broadcast_to(x, (2, channels, 4, 50))
    assert_equal(opsmith.max_pool2d(x, 2), F.max_pool2d(torch.tensor(x.copy()), 2))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", [torch.clone, channels_last])
@pytest.mark.parametrize("width", [10, 100])
def test_max_keeps_nan_and_minus_infinity(width, layout, dtype):
    x = integers(1, 19, 2, width, dtype=dtype)
    for k in range(4):
        x[0, :, k // 2, 2 * k + k % 2] = math.nan
    x[..., -2:] = -math.inf
    want = x.reshape(1, 19, 1, 2, -1, 2).amax((3, 5))
    assert_equal(opsmith.max_pool2d(layout(x), 2), want)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int32, torch.int64])
def test_max_of_integers_is_exact_at_their_limits(dtype):
    low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    x = torch.tensor([[low, high - 1, high, low]], dtype=dtype)
    assert opsmith.max_pool1d(x, 2, 2, 1).tolist() == [[low, high, low]]


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16], ids=str)
@pytest.mark.parametrize("layout", [torch.clone, channels_last])
@pytest.mark.parametrize("channels", [15, 16, 21, 64, 147])
def test_max_of_narrow_integers(channels, layout, dtype):
    low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    generator = torch.Generator().manual_seed(channels)
    x = layout(torch.randint(low, high + 1, (2, channels, 4, 9, 11), generator=generator).to(dtype))
    check("max_pool3d", x, [2, 3, 2], [1, 2, 3], [1, 1, 1], [2, 1, 3], True)
    check("max_pool2d", x[:, :, 0], [1, 2])
    only_padding = opsmith.max_pool2d(layout(x[:, :, 0, :1, :3]), 2, 1, 1, 2)
    assert_equal(only_padding, torch.full((2, channels, 1, 3), low, dtype=dtype))


def test_a_window_that_meets_only_padding_has_the_lowest_maximum():
    assert opsmith.max_pool1d(torch.ones(1, 1), 2, 1, 1, 2).tolist() == [[-math.inf]]
    x = torch.ones(1, 1, dtype=torch.int8)
    assert opsmith.max_pool1d(x, 2, 1, 1, 2).tolist() == [[-128]]
    values, indices = opsmith.max_pool2d_with_indices(x[None], 2, 1, 1, 2)
    assert (values.item(), indices.item()) == (-128, -1)


def test_the_overhang_of_ceil_mode_is_not_padding():
    x = torch.ones(1, 10, dtype=torch.float64)
    assert opsmith.avg_pool1d(x, 4, 3, 1, True, True).tolist() == [[3 / 4, 1, 1, 2 / 3]]
    assert opsmith.avg_pool1d(x, 4, 3, 1, True, False).tolist() == [[1, 1, 1, 1]]


def test_a_long_average_does_not_drift():
    x = torch.full((1, 1, 1000, 1000), 0.1)
    assert_equal(opsmith.avg_pool2d(x, 1000), x[..., :1, :1])
    assert_equal(opsmith.adaptive_avg_pool2d(x, (1, 2)), x[..., :1, :2])


def test_a_float16_sum_may_pass_the_largest_float16():
    x = torch.full((1, 4, 4), 60000, dtype=torch.float16)
    assert_equal(opsmith.avg_pool2d(x, 2), x[:, :2, :2])


def test_the_lowest_integer_over_minus_one_wraps():
    x = torch.tensor([[[-(2**63)]]])
    assert_equal(opsmith.avg_pool2d(x, 1, divisor_override=-1), x)


def test_layout_and_thread_count_do_not_change_the_bits():
    x = torch.randn(2, 40, 60, 60, generator=torch.Generator().manual_seed(0))
    opsmith.set_num_threads(1)
    want = torch.from_dlpack(opsmith.avg_pool2d(x, 3, 1, 1))
    opsmith.set_num_threads(3)
    for layout in (torch.clone, channels_last):
        assert_equal(opsmith.avg_pool2d(layout(x), 3, 1, 1), want)


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("op", "sizes", "arguments", "message"),
    [
        ("max_pool2d", (5, 5), (2,), "self must be 3-d or 4-d, but has sizes [5, 5]"),
        ("max_pool2d", (1, 0, 5, 5), (2,), "self must have at least 1 channel"),
        ("max_pool2d", (1, 0, 5), (2,), "self must have spatial sizes of at least 1"),
        ("max_pool2d", (1, 5, 5), (0,), "kernel_size must be at least 1, but is [0, 0]"),
        ("max_pool2d", (1, 5, 5), ([2, 2, 2],), "kernel_size must have 1 or 2 values"),
        ("max_pool1d", (1, 5), (2, 0), "stride must be at least 1, but is [0]"),
        ("max_pool1d", (1, 5), (2, 1, -1), "padding must be at least 0, but is [-1]"),
        ("max_pool1d", (1, 5), (3, 1, 2), "padding must be at most half of kernel_size [3]"),
        ("max_pool1d", (1, 5), (3, 1, 0, 3), "with dilation [3] does not fit self [1, 5]"),
        ("avg_pool1d", (1, 5), (2**40,), "kernel_size must be below 2^31"),
        ("avg_pool2d", (1, 5, 5), (2, 2, 0, False, True, 0), "divisor_override != 0"),
        ("lp_pool2d", (1, 5, 5), (0.0, 2), "norm_type != 0"),
        ("lp_pool2d", (1, 5, 5), (2.0, []), "len(kernel_size) > 0"),
        ("max_pool3d", (1, 5, 5), (2,), "self must be 4-d or 5-d"),
        ("adaptive_avg_pool2d", (5, 5), (1,), "self must be 3-d or 4-d"),
        ("adaptive_avg_pool2d", (1, 5, 5), (-1,), "output_size must be at least 0"),
        ("adaptive_avg_pool2d", (1, 5, 5), ([1, 1, 1],), "output_size must have 2 values"),
    ],
)
def test_bad_geometry_is_refused(op, sizes, arguments, message, device):
    with pytest.raises(ValueError, match=f"^{op}.*{re.escape(message)}"):
        getattr(opsmith, op)(opsmith.zeros(sizes, device=device), *arguments)
