"""Padding, upsampling, grid sampling and patches, against PyTorch's float64 results."""

import itertools
import math
import random
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import yaml

import opsmith

from .support.exchange import to_opsmith, to_torch
from .support.gradients import gradients_of
from .support.images import assert_equal, channels_last
from .support.reference import EQUIVALENTS
from .support.thread_counts import on_each_thread_count

aten = torch.ops.aten

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
LAYOUTS = [torch.clone, channels_last]
PAD_MODES = ["constant", "reflect", "replicate", "circular", "symmetric"]
LINEAR = {1: "upsample_linear1d", 2: "upsample_bilinear2d", 3: "upsample_trilinear3d"}


def noise(*sizes, dtype=torch.float32):
    return torch.randn(sizes, generator=torch.Generator().manual_seed(sum(sizes))).to(dtype)


def result_and_gradients(function, tensors, settings):
    def run(arguments):
        return function(*arguments["tensors"], *settings)

    return [function(*tensors, *settings), *gradients_of(run, {"tensors": tensors}, ["tensors"])]


def check(device, op, tensors, *settings):
    """The result and each gradient are those of float64, rounded once."""
    placed = [to_opsmith(tensor).to(device) for tensor in tensors]
    result, *gradients = result_and_gradients(getattr(opsmith, op), placed, settings)
    exact = result_and_gradients(
        EQUIVALENTS.get(op, getattr(aten, op)), [t.double().contiguous() for t in tensors], settings
    )
    dtype = tensors[0].dtype
    for got, want in zip([to_torch(result), *gradients], exact, strict=True):
        scale = max(want.abs().max().item() if want.numel() else 0, 1)
        torch.testing.assert_close(
            got.double(),
            want,
            rtol=torch.finfo(dtype).eps / 2,
            atol=scale * (1e-13 if dtype == torch.float64 else 4e-6),
            msg=lambda text: f"{op} of {[t.shape for t in tensors]} {dtype} {settings}: {text}",
        )


@pytest.mark.parametrize("mode", PAD_MODES)
def test_random_pads(mode, device):
    choose = random.Random(mode).choice
    for _ in range(40):
        sizes = [choose([4, 5, 9, 21]) for _ in range(choose([1, 2, 2, 3]))]
        pad = [choose([-1, 0, 0, 1, 2, 3]) for _ in range(2 * len(sizes))]
        x = choose(LAYOUTS)(noise(2, choose([1, 3, 8, 19]), *sizes, dtype=choose(FLOATS)))
        check(device, "pad", [x[..., :5] if x.numel() > 20000 else x], pad, mode)


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "symmetric"])
def test_a_negative_pad_may_cut_off_what_the_other_side_reads(mode, device):
    for pad in ([-2, 4], [4, -2], [-5, 2], [3, -5], *[[-6, 3], [3, -6]] * (mode != "constant")):
        check(device, "pad", [noise(2, 5)], pad, mode)


@pytest.mark.parametrize("mode", PAD_MODES)
@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.int16, np.int32, np.int64])
def test_every_dimension_can_be_padded_as_in_numpy(mode, dtype):
    x = np.random.default_rng(0).integers(-9, 9, (2, 3, 2, 4, 3, 2)).astype(dtype)
    widest = [size - (mode == "reflect") for size in x.shape]
    widths = [(widest[0], 0), (1, widest[1]), (0, 0), (2, 1), (0, 0), (widest[5], 1)]
    want = np.pad(x, widths, {"replicate": "edge", "circular": "wrap"}.get(mode, mode))
    got = opsmith.pad(x, [width for pair in reversed(widths) for width in pair], mode)
    np.testing.assert_array_equal(got.numpy(), want, strict=True)


def test_pads_of_long_rows_pixels_and_margins(device):
    check(device, "pad", [noise(1, 70001)], [3, 2], "reflect")
    check(device, "pad", [noise(1, 4, 1500)], [0, 0, 2, 3], "circular")
    check(device, "pad", [noise(1, 1, 3)], [2, 40000], "replicate")
    check(device, "pad", [noise(1, 40, 1500, dtype=torch.float16)], [1, 0, -30, 2], "reflect")
    check(device, "pad", [channels_last(noise(2, 3, 4, 5))], [1, 0, 0, 0, 2, -1, 1, 0], "constant")


def test_padding_nothing_gives_the_constant():
    assert_equal(opsmith.pad(torch.empty(2, 0), [1, 2], value=7), torch.full((2, 3), 7.0))
    assert_equal(opsmith.pad(torch.tensor(3.0), []), torch.tensor(3.0))


@pytest.mark.parametrize("rank", LINEAR)
def test_random_linear_upsamplings(rank, device):
    choose = random.Random(rank).choice
    lengths = [1, 2, 3, 7, 8, 17, 33][: 5 if rank == 3 else None]
    for _ in range(50):
        sizes, output_size = ([choose(lengths) for _ in range(rank)] for _ in range(2))
        x = choose(LAYOUTS)(noise(2, choose([1, 3, 9, 37]), *sizes, dtype=choose(FLOATS)))
        scales = [choose([None, None, 0.75, 2.5]) for _ in range(rank)]
        check(device, LINEAR[rank], [x], output_size, choose([False, True]), *scales)


def test_random_nearest_upsamplings(device):
    choose = random.Random(0).choice
    for _ in range(50):
        sizes, output_size = ([choose([1, 2, 3, 7, 16, 33]) for _ in range(2)] for _ in range(2))
        x = choose(LAYOUTS)(noise(2, choose([1, 3, 9, 37]), *sizes, dtype=choose(FLOATS)))
        check(device, "upsample_nearest2d", [x], output_size)


@pytest.mark.slow_on_shim
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_upsamplings_past_the_edges_of_tiles(layout, dtype, device):
    for sizes, output_size in [
        ((2, 3, 67, 301), [150, 333]),
        ((1, 19, 90, 70), [41, 29]),
        ((7, 131, 5, 6), [11, 9]),
        ((1, 2, 1, 2), [700, 600]),
        ((2, 19, 90, 170), [41, 29]),
        ((1, 7, 5000), [12500]),
        ((1, 9, 5000), [12500]),
        ((1, 9, 11, 30, 33), [23, 41, 50]),
    ]:
        x = layout(noise(*sizes, dtype=dtype))
        check(device, LINEAR[len(output_size)], [x], output_size, False)


def test_positions_in_a_long_sequence_keep_their_digits():
    """PyTorch floors them in float32 even for float64, and is off by 3e-4 here."""
    x = noise(1, 1, 5000)
    positions = (np.arange(12001) + 0.5) * 5000 / 12001 - 0.5
    want = np.interp(positions, np.arange(5000), x.flatten().numpy())
    got = opsmith.upsample_linear1d(x, [12001], False).numpy().ravel()
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-6)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_infinity_reaches_only_the_results_that_weigh_it(layout):
    x, marks = noise(1, 9, 5, 21), torch.zeros(1, 9, 5, 21)
    x[0, 4, 2, 8], marks[0, 4, 2, 8] = math.inf, 1
    got = to_torch(opsmith.upsample_bilinear2d(layout(x), [9, 41], True))
    assert torch.equal(got.isinf(), aten.upsample_bilinear2d(marks, [9, 41], True) > 0)
    assert not got.isnan().any()


@pytest.mark.parametrize("scale", [1e-320, 1e300, math.inf])
def test_extreme_scales_read_an_end(scale, device):
    x = to_opsmith(torch.arange(4.0).view(1, 1, 1, 4)).to(device)
    end = 3 if scale < 1 else 0
    for op, settings in [
        (opsmith.upsample_bilinear2d, ([1, 6], False, None, scale)),
        (opsmith.upsample_nearest2d, ([1, 6], None, scale)),
    ]:
        result, gradient = result_and_gradients(op, [x], settings)
        assert to_torch(result).flatten().tolist()[1:] == [end] * 5
        assert gradient[..., end] != 0
        assert not gradient[..., 1:3].any()


@pytest.mark.parametrize("padding", [0, 1, 2])
@pytest.mark.parametrize(("dims", "interpolation"), [(2, 0), (2, 1), (2, 2), (3, 0), (3, 1)])
def test_grids_on_every_path(dims, interpolation, padding, device):
    choose = random.Random(f"{dims} {interpolation} {padding}").choice
    for channels, points in itertools.product([1, 2, 3, 5, 8, 21], [(1, 3), (9, 15)]):
        sizes = [choose([1, 4, 7, 8]) for _ in range(dims)]
        x = choose(LAYOUTS)(noise(2, channels, *sizes, dtype=choose(FLOATS)))
        grid = noise(2, *[1] * (dims - 2), *points, dims, dtype=x.dtype)
        check(device, "grid_sampler", [x, grid], interpolation, padding, choose([False, True]))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("dims", "interpolation"), [(2, 0), (2, 1), (2, 2), (3, 0), (3, 1)])
def test_wild_coordinates_stay_inside(dims, interpolation, dtype, layout, device):
    wild = [math.nan, -math.inf, math.inf, 3e9, -3e9, 1e19, -1e30, torch.finfo(dtype).max]
    grid = torch.tensor(wild, dtype=dtype).view(1, *[1] * (dims - 1), -1, 1)
    grid = grid.expand(*grid.shape[:-1], dims)
    for channels, padding, align in itertools.product([1, 3, 9], range(3), [False, True]):
        x = layout(noise(1, channels, *[3] * dims, dtype=dtype))
        placed = [to_opsmith(tensor).to(device) for tensor in (x, grid)]
        settings = (interpolation, padding, align)
        result, *gradients = result_and_gradients(opsmith.grid_sampler, placed, settings)
        got, pixels = to_torch(result).flatten(2), x.flatten(2)
        assert all(each.isfinite().all() for each in (got, *gradients))
        assert not gradients[1].flatten(0, -2)[:3].any()
        if padding == 0:
            assert not any(each.any() for each in (got, *gradients))
        elif padding == 1:
            assert torch.equal(got, pixels[..., [0, 0, -1, -1, 0, -1, 0, -1]])
        else:
            assert torch.equal(got[..., :3], pixels[..., [0, 0, 0]])


@pytest.mark.parametrize("interpolation", [0, 1, 2])
def test_few_points_in_a_large_planar_image(interpolation, device):
    for channels in (3, 6):
        tensors = [noise(2, channels, 47, 49), noise(2, 9, 15, 2) / 2]
        check(device, "grid_sampler", [t.half().float() for t in tensors], interpolation, 0, False)


@pytest.mark.slow_on_shim
def test_pixels_that_float32_cannot_count_are_told_apart():
    side = 4099
    x = torch.zeros(1, 1, side, side)
    x[0, 0, -1, -4:] = torch.tensor([1, 2, 3, 4])
    grid = torch.ones(1, 1, 4, 2)
    grid[..., 0] -= torch.tensor([3, 2, 1, 0]) * 2 / (side - 1)
    assert_equal(opsmith.grid_sampler(x, grid, 1, 0, True), x[..., -1:, -4:])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [torch.uint8, *FLOATS])
def test_pixel_shuffles_and_their_inverses(dtype, layout):
    for factor, channels, height in itertools.product([1, 2, 3], [1, 3, 35], [1, 4]):
        deep = (noise(2, channels * factor**2, height, 5).abs() * 50).to(dtype)
        wide = aten.pixel_shuffle(deep, factor)
        assert_equal(opsmith.pixel_shuffle(layout(deep), factor), wide)
        assert_equal(opsmith.pixel_unshuffle(layout(wide), factor), deep)


def test_random_patches(device):
    choose = random.Random(0).choice
    for _ in range(60):
        window = [[choose(values) for _ in range(2)] for values in ([1, 2, 3], [1, 2], [0, 1, 6])]
        window.append([choose([1, 1, 2, 3, 9]) for _ in range(2)])
        image = [choose([5, 8]), choose([5, 11, 37])]
        x = choose(LAYOUTS)(noise(2, 3, *image, dtype=choose(FLOATS)))
        check(device, "im2col", [x], *window)
        columns = noise(*aten.im2col(x, *window).shape, dtype=x.dtype)
        check(device, "col2im", [columns], image, *window)


def test_long_sums_of_patches_do_not_drift():
    columns = torch.full((20 * 20, 20 * 20), 0.1)
    got = opsmith.col2im(columns, [1, 1], [20, 20], [1, 1], [19, 19], [1, 1])
    assert_equal(got, (columns[0, 0].double() * 400).float().view(1, 1, 1))


@pytest.mark.parametrize(
    ("op", "settings"),
    [
        ("pad", ([1, 2, 2, 1], "circular")),
        ("upsample_nearest2d", ([5, 9],)),
        ("upsample_bilinear2d", ([5, 9], True)),
        ("pixel_shuffle", (2,)),
        ("pixel_unshuffle", (2,)),
        ("grid_sampler", (noise(2, 3, 5, 2), 0, 0, False)),
    ],
)
def test_channels_last_stays(op, settings):
    got = to_torch(getattr(opsmith, op)(channels_last(noise(2, 8, 4, 6)), *settings))
    assert got.is_contiguous(memory_format=torch.channels_last)
    torch.testing.assert_close(got, getattr(aten, op)(noise(2, 8, 4, 6), *settings))


@pytest.mark.cpu_only
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("op", "others", "settings"),
    [
        ("pad", [], ([3, 2, 4, 1], "reflect")),
        ("upsample_nearest2d", [], ([131, 100],)),
        ("upsample_bilinear2d", [], ([131, 100], False)),
        ("grid_sampler", [noise(2, 50, 41, 2)], (0, 1, False)),
        ("im2col", [], ([3, 3], [1, 1], [1, 1], [1, 1])),
    ],
)
def test_thread_counts_change_no_bit(op, others, settings, layout):
    tensors = to_opsmith([layout(noise(2, 19, 61, 67)), *others])
    runs = on_each_thread_count(result_and_gradients, getattr(opsmith, op), tensors, settings)
    for alone, *shared in zip(*([to_torch(run[0]), *run[1:]] for run in runs), strict=True):
        assert all(torch.equal(alone, each) for each in shared)


ROW, IMAGE, GRID = noise(2, 4), noise(2, 3, 4, 5), noise(2, 3, 3, 2)
ONES = ([1, 1], [0, 0], [1, 1])


@pytest.mark.parametrize(
    ("op", "arguments", "message"),
    [
        ("pad", (ROW, [4, 0], "reflect"), "at most 3 for dimension 1 of self [2, 4] in mode refl"),
        ("pad", (ROW, [0, 5], "symmetric"), "pad must be at most 4 for dimension 1"),
        ("pad", (ROW, [-1, 4], "circular"), "pad must be at most 3 for dimension 1"),
        ("pad", (ROW[:, :0], [1, 0], "replicate"), "pad must be at most 0 for dimension 1"),
        ("pad", (ROW, [-5, 3]), "cuts off more than the 4 elements of dimension 1"),
        ("pad", (ROW, [-3, -2], "reflect"), "cuts off more than the 4 elements"),
        ("pad", (ROW, [1]), "pad must have a pair of values for each of at most 2 dimensions"),
        ("pad", (ROW, [1] * 6), "pad must have a pair of values for each of at most 2 dimensions"),
        ("pad", (ROW, [2**63 - 1, 1]), "must be within 2^52"),
        ("pad", (ROW, [2**40] * 4), "overflow"),
        ("pad", (ROW, [1, 1], "wrap"), "circular or symmetric, but is 'wrap'"),
        ("pad", (ROW, [1, 1], "reflect", 2.0), "value must be None or 0 in mode reflect"),
        ("pad", (ROW.byte(), [1, 1], "constant", 300.0), "value must be in the range of uint8"),
        ("upsample_nearest2d", (IMAGE, [0, 3]), "from 1 to 2^52, but are [4, 5] and [0, 3]"),
        ("upsample_nearest2d", (IMAGE[..., :0], [3, 3]), "but are [4, 0] and [3, 3]"),
        ("upsample_nearest2d", (IMAGE, [2**40, 2**40]), "overflow"),
        ("upsample_nearest2d", (IMAGE, None, None), "must be given, but both are None"),
        ("upsample_nearest2d", (IMAGE, [3, 3], [2.0, 2.0]), "must be given, but both are"),
        ("upsample_nearest2d", (IMAGE, None, [2.0]), "scale_factors must have 2 values, but has 1"),
        ("upsample_nearest2d", (IMAGE, None, [2.0, math.nan]), "but scales 5 by nan"),
        ("upsample_nearest2d", (IMAGE, None, [1e30, 1.0]), "must give sizes from 1 to 2^63"),
        ("upsample_linear1d", (IMAGE, [3, 3], False), "self.ndim == 3"),
        ("upsample_bilinear2d", (IMAGE, [3, 3, 3], False, None), "output_size must have"),
        ("pixel_shuffle", (IMAGE, 2), "self must have a multiple of 4 channels"),
        ("pixel_shuffle", (IMAGE, 0), "upscale_factor must be at least 1"),
        ("pixel_shuffle", (IMAGE, 2**32), "below 2^31"),
        ("pixel_unshuffle", (IMAGE, 2), "downscale_factor must divide the height and width"),
        ("grid_sampler", (ROW, GRID, 0, 0, False), "input must be 4-d or 5-d"),
        ("grid_sampler", (IMAGE, GRID[:1], 0, 0, False), "grid must have sizes [2, H, W, 2]"),
        ("grid_sampler", (IMAGE, IMAGE, 0, 0, False), "grid must have sizes [2, H, W, 2]"),
        ("grid_sampler", (IMAGE[..., :0], GRID, 0, 0, False), "spatial sizes of at least 1"),
        ("grid_sampler", (IMAGE, GRID, 3, 0, False), "interpolation_mode must be 0 (bilinear)"),
        ("grid_sampler", (IMAGE, GRID, 0, -1, False), "padding_mode must be 0 (zeros)"),
        ("grid_sampler", (IMAGE[None], noise(1, 1, 1, 1, 3), 2, 0, False), "4-d for bicubic"),
        ("im2col", (IMAGE, [5, 1], *ONES), "does not fit an image of [4, 5]"),
        ("im2col", (IMAGE, [0, 1], *ONES), "kernel_size must be at least 1"),
        ("col2im", (ROW, [2, 2], [2, 1], *ONES), "a column for each of the 2 windows"),
        ("col2im", (ROW, [4, 2], [3, 1], *ONES), "a multiple of 3 rows"),
    ],
)
def test_bad_arguments_are_named(op, arguments, message):
    with pytest.raises(ValueError, match=f"^{op}.*{re.escape(message)}"):
        getattr(opsmith, op)(*arguments)


def test_the_shape_key_of_pad_holds_for_every_number_of_dimensions():
    entries = yaml.safe_load(Path(opsmith.__file__).with_name("ops.yaml").read_text())["ops"]
    shape = next(entry["shape"] for entry in entries if entry["func"].startswith("pad("))
    for rank, pairs in itertools.combinations_with_replacement(range(16, -1, -1), 2):
        sizes, pad = [dim % 3 + 1 for dim in range(rank)], [i * i % 7 for i in range(2 * pairs)]
        x = SimpleNamespace(shape=sizes, ndim=rank, size=sizes.__getitem__)
        padded = opsmith.pad(opsmith.empty(sizes, device="meta"), pad)
        assert eval(shape, {"self": x, "pad": pad}) == list(padded.shape)
