"""The 8-bit ops, to the bit against ONNX's reference evaluator."""

import math
import re
from itertools import product

import pytest
import torch

import opsmith

from .support import quantized as onnx
from .support.images import assert_equal, channels_last, with_gaps
from .support.thread_counts import on_each_thread_count

BYTE_DTYPES = [torch.uint8, torch.int8]
for_each_dtype = pytest.mark.parametrize("dtype", BYTE_DTYPES, ids=str)
PRODUCTS = {"quantized_linear": onnx.linear, "quantized_conv2d": onnx.conv2d}
for_each_product = pytest.mark.parametrize("op", PRODUCTS)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def random_bytes(shape, dtype=torch.uint8):
    return torch.randint(256, shape).to(dtype)


def middle(dtype):
    return torch.tensor(torch.iinfo(dtype).min + 127, dtype=dtype)


def operands(image, weight, dtypes=(torch.uint8, torch.int8, torch.uint8)):
    """With a scale that spreads the results over their range, so that few saturate."""
    outputs, depth = weight[0], max(math.prod(weight[1:]), 1)
    return {
        "input": random_bytes(image, dtypes[0]),
        "input_scale": torch.tensor(0.03),
        "input_zero_point": middle(dtypes[0]) - 4,
        "weight": random_bytes(weight, dtypes[1]),
        "weight_scale": 0.01 + torch.rand(outputs) / 100,
        "weight_zero_point": middle(dtypes[1]) + torch.randint(-9, 9, [outputs]).to(dtypes[1]),
        "output_scale": torch.tensor(0.06 * math.sqrt(depth)),
        "output_zero_point": middle(dtypes[2]),
        "bias": torch.randint(-9999, 9999, [outputs], dtype=torch.int32),
    }


def matrices(op, rows, depth, outputs, *dtypes):
    """The same product for either op."""
    pixel = [1, 1] if op == "quantized_conv2d" else []
    return operands([rows, depth, *pixel], [outputs, depth, *pixel], *dtypes)


def check(op, arguments):
    expected = PRODUCTS[op](**arguments)
    assert_equal(getattr(opsmith, op)(**arguments), expected)
    return expected


@for_each_dtype
@pytest.mark.parametrize("scale", [0.25, 0.1, 3.0, 1e-40, 1e35])
def test_quantize_rounds_ties_to_even_and_saturates(dtype, scale):
    scale = torch.tensor(scale)
    halves = torch.arange(-600, 601) / 2 * scale
    x = torch.cat([halves, halves.nextafter(halves + scale), halves.nextafter(halves - scale)])
    for zero_point in torch.tensor([0, 1, 127, 128, 255]).to(dtype):
        assert_equal(opsmith.quantize(x, scale, zero_point), onnx.quantize(x, scale, zero_point))


@for_each_dtype
def test_quantize_saturates_beyond_int32_too_and_takes_nan_for_the_lowest(dtype):
    x = torch.tensor([math.inf, 3e38, 3e9, -3e9, -math.inf, math.nan]).repeat(11)
    limits = torch.iinfo(dtype)
    expected = torch.tensor([limits.max] * 3 + [limits.min] * 3, dtype=dtype).repeat(11)
    assert_equal(opsmith.quantize(x, torch.tensor(0.5), middle(dtype)), expected)


@for_each_dtype
def test_dequantize_takes_every_value_from_every_zero_point(dtype):
    every = torch.arange(256).to(dtype)
    arguments = (every.expand(256, 256), torch.rand(256) + 1e-3, every, 0)
    assert_equal(opsmith.dequantize(*arguments), onnx.dequantize(*arguments))


@pytest.mark.parametrize("layout", [torch.clone, channels_last, with_gaps])
@pytest.mark.parametrize("shape", [(2, 3, 37, 41), (2, 1100, 3, 5), (3, 20, 2, 1030)], ids=str)
def test_each_channel_keeps_its_scale_across_tiles_and_threads(shape, layout):
    x = layout(torch.randn(shape))
    for axis in range(4):
        scale, zero_point = 0.02 + torch.rand(shape[axis]) / 50, random_bytes([shape[axis]])
        codes = onnx.quantize(x, scale, zero_point, axis)
        for result in on_each_thread_count(opsmith.quantize, x, scale, zero_point, axis - 4):
            assert_equal(result, codes)
        expected = onnx.dequantize(codes, scale, zero_point, axis)
        assert_equal(opsmith.dequantize(layout(codes), scale, zero_point, axis), expected)


def test_a_single_scale_goes_with_a_zero_point_for_each_channel():
    x, scale, zero_point = torch.randn(4, 5), torch.tensor([0.05]), random_bytes([5])
    expected = onnx.quantize(x, scale.expand(5), zero_point)
    assert_equal(opsmith.quantize(x, scale, zero_point), expected)


# The input's and the weight's sizes, and the settings.
CONVOLUTIONS = {
    "a stem, whose pairs span pixels": ([1, 3, 23, 21], [20, 3, 7, 7], (2, 3, 1, 1)),
    "several panels and tasks": ([3, 18, 9, 7], [133, 18, 3, 3], (1, 1, 1, 1)),
    "a band for each thread, the last one shorter": ([1, 4, 29, 53], [70, 4, 3, 3], (1, 1, 1, 1)),
    "odd channels, dilated": ([2, 5, 11, 12], [9, 5, 3, 2], ([1, 2], [3, 1], [2, 3], 1)),
    "one channel": ([2, 1, 8, 9], [1, 1, 3, 3], (1, 1, 1, 1)),
    "strided 1x1": ([2, 34, 9, 9], [64, 34, 1, 1], (2, 0, 1, 1)),
    "a few padded pixels": ([1, 200, 2, 2], [70, 200, 1, 1], (2, [2, 1], 1, 1)),
    "windows far apart": ([2, 4, 20, 31], [7, 4, 2, 3], ([7, 9], [2, 4], [3, 2], 1)),
    "windows wholly in the padding": ([1, 2, 2, 2], [3, 2, 2, 2], (1, 4, 1, 1)),
    "small groups": ([2, 45, 7, 6], [105, 3, 3, 3], (1, 1, 1, 15)),
    "groups of just over half a panel": ([1, 6, 7, 8], [99, 2, 2, 2], (1, 0, 1, 3)),
    "large groups": ([1, 10, 8, 8], [140, 5, 3, 3], (1, 1, 1, 2)),
    "depthwise": ([2, 83, 9, 8], [83, 1, 3, 3], ([1, 2], 1, 1, 83)),
    "depthwise with a multiplier": ([1, 35, 6, 6], [70, 1, 3, 3], (1, 1, 1, 35)),
    "no input channels": ([2, 0, 4, 4], [5, 0, 3, 3], (1, 1, 1, 1)),
}


@pytest.mark.parametrize("layout", [torch.clone, channels_last, with_gaps])
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolutions_of_each_kind(name, layout):
    image, weight, settings = CONVOLUTIONS[name]
    arguments = operands(image, weight)
    arguments |= {key: layout(arguments[key]) for key in ("input", "weight")}
    arguments |= zip(("stride", "padding", "dilation", "groups"), settings, strict=True)
    expected = onnx.conv2d(**arguments)
    assert expected.unique().numel() > 3
    for result in on_each_thread_count(lambda: opsmith.quantized_conv2d(**arguments)):
        assert_equal(result, expected)


def test_channels_last_stays():
    arguments = operands([2, 4, 5, 6], [3, 4, 1, 1])
    x = arguments["input"] = channels_last(arguments["input"])
    scale, zero_point = arguments["input_scale"], arguments["input_zero_point"]
    for result in (
        opsmith.quantized_conv2d(**arguments),
        opsmith.quantize(opsmith.dequantize(x, scale), scale),
        opsmith.quantized_max_pool2d(x, 2),
        opsmith.quantized_avg_pool2d(x, scale, zero_point, scale, zero_point, 2),
    ):
        assert torch.from_dlpack(result).is_contiguous(memory_format=torch.channels_last)


def test_huge_steps_cost_no_memory():
    arguments, huge = operands([1, 2, 3, 3], [4, 2, 3, 3]), 2**31 - 1
    result = opsmith.quantized_conv2d(**arguments, stride=huge, padding=huge, dilation=huge)
    assert_equal(result, onnx.conv2d(**arguments, stride=3, padding=3, dilation=3))


@pytest.mark.parametrize("rows", [1, 4, 7, 24, 25, 101])
@pytest.mark.parametrize("depth", [1, 37, 401])
def test_linear_layers_of_few_and_many_rows(rows, depth):
    arguments = operands([rows, depth], [75, depth])
    check("quantized_linear", arguments)
    check("quantized_linear", arguments | {"weight": arguments["weight"].T.contiguous().T})
    check("quantized_linear", arguments | {"input": arguments["input"][0], "bias": None})


@for_each_product
@pytest.mark.parametrize("rows", [2, 31])
def test_the_widest_differences_do_not_saturate_in_any_dtypes(op, rows):
    for dtypes in product(BYTE_DTYPES, repeat=3):
        arguments = matrices(op, rows, 64, 18, dtypes)
        for ends in product(["min", "max"], repeat=2):
            for name, end in zip(("input", "weight"), ends, strict=True):
                limits = torch.iinfo(arguments[name].dtype)
                zero_point = getattr(limits, end)
                arguments[name].fill_(limits.min + limits.max - zero_point)
                arguments[f"{name}_zero_point"].fill_(zero_point)
            steps = check(op, arguments | {"output_scale": torch.tensor(25.0)}) - middle(dtypes[2])
            assert steps.to(torch.int8).abs().min() > 45


@pytest.mark.slow_on_shim
@pytest.mark.parametrize("rows", [1, 25])
def test_sums_wrap_at_32_bits(rows):
    arguments = operands([rows, 40001], [2, 40001], [torch.uint8] * 3)
    for name in ("input", "weight"):
        arguments[name].fill_(255)
        arguments[f"{name}_zero_point"].zero_()
    result = check("quantized_linear", arguments | {"output_scale": torch.tensor(1e4)})
    assert (result < arguments["output_zero_point"]).all()


def with_sums(op, sums, multiplier, zero_point):
    """A product whose sums are its biases."""
    arguments = matrices(op, 1, 1, len(sums))
    arguments["input"].fill_(arguments["input_zero_point"])
    scales = {"input_scale": 1.0, "weight_scale": multiplier, "output_scale": 1.0}
    arguments |= {name: torch.tensor(scale) for name, scale in scales.items()}
    return arguments | {"bias": sums.int(), "output_zero_point": zero_point}


@for_each_product
@for_each_dtype
def test_ties_and_saturation_follow_the_evaluator_for_odd_and_even_zero_points(op, dtype):
    sums = torch.cat([torch.arange(-600, 601), torch.tensor([-(2**31), 2**31 - 1])])
    for zero_point in torch.tensor([0, 1, 127, 128, 255]).to(dtype):
        for multiplier in (0.5, 1e30, 1e-42):
            check(op, with_sums(op, sums, multiplier, zero_point))


@for_each_product
@pytest.mark.parametrize("multiplier", [2.0**-23, 1.1e-7, 3.3e-6])
def test_near_ties_that_float32_would_round_wrongly(op, multiplier):
    ties = ((torch.arange(0, 255, 5).double() + 0.5) / multiplier).round()
    # One among sums that are far from any tie, so that it alone must be noticed.
    sums = torch.zeros(len(ties), 3, 64).double()
    sums[:, :, 37] = ties[:, None] + torch.tensor([-1, 0, 1])
    sums = sums.flatten()
    expected = check(op, with_sums(op, sums, multiplier, torch.tensor(0, dtype=torch.uint8)))
    assert (expected.flatten() != (sums.float() * multiplier).round()).any()


@for_each_product
def test_scales_whose_product_overflows_keep_a_sum_of_zero(op):
    arguments = with_sums(op, torch.tensor([-1, 0, 1]), 1e30, middle(torch.uint8))
    result = getattr(opsmith, op)(**arguments | {"input_scale": torch.tensor(1e30)})
    assert result.flatten().tolist() == [0, 127, 255]


@for_each_dtype
def test_max_pooling_equals_onnxs(dtype):
    x = random_bytes([2, 3, 9, 8], dtype)
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
    expected = onnx.evaluate("MaxPool", x.float(), **window).to(dtype)
    assert_equal(opsmith.quantized_max_pool2d(x, 3, 2, 1), expected)


@for_each_dtype
@pytest.mark.parametrize("counts_padding", [False, True])
@pytest.mark.parametrize("kernel", [[2, 2], [3, 2], [3, 3]], ids=str)
def test_average_pooling_equals_onnxs_between_the_two_conversions(dtype, counts_padding, kernel):
    x, coding = random_bytes([2, 3, 9, 8], dtype), (torch.tensor(0.125), middle(dtype))
    window = {"kernel_shape": kernel, "pads": [1] * 4, "count_include_pad": int(counts_padding)}
    means = onnx.evaluate("AveragePool", onnx.dequantize(x, *coding), **window)
    result = opsmith.quantized_avg_pool2d(x, *coding, *coding, kernel, 1, 1, False, counts_padding)
    assert_equal(result, onnx.quantize(means, *coding))


def valid_call(op):
    if op in PRODUCTS:
        return matrices(op, 2, 4, 3)
    x, scale, zero_point = random_bytes([2, 3, 4, 4]), torch.ones(3), random_bytes([3])
    arguments = {"scale": scale, "zero_point": zero_point}
    if op == "quantized_avg_pool2d":
        result = {"output_scale": scale.clone(), "output_zero_point": zero_point}
        return {"self": x, **arguments, **result, "kernel_size": 2}
    return {"input": x.float() if op == "quantize" else x, **arguments}


SCALES = [
    ("quantize", "scale"),
    ("dequantize", "scale"),
    *product(["quantized_avg_pool2d"], ["scale", "output_scale"]),
    *product(PRODUCTS, ["input_scale", "weight_scale", "output_scale"]),
]


@pytest.mark.parametrize(("op", "name"), SCALES)
@pytest.mark.parametrize("bad", [0.0, -1.5, math.inf, math.nan])
def test_a_bad_scale_is_refused(op, name, bad, device):
    arguments = valid_call(op)
    out = getattr(opsmith, op)(**arguments).fill_(7)
    arguments[name].view(-1)[-1] = bad
    with pytest.raises(
        ValueError, match=f"scale must be positive and finite, but holds {bad:g}"
    ) as e:
        getattr(opsmith, op)(**arguments, out=out)
    assert str(e.value).startswith(f"{op}: ")
    assert f": {name} must" in str(e.value)
    # A GPU finds it only as it runs.
    assert device != "cpu" or (out == 7).all()


@pytest.mark.parametrize("name", ["scale", "zero_point", "output_scale", "output_zero_point"])
def test_pooling_names_the_scale_or_zero_point_that_does_not_fit(name):
    arguments = valid_call("quantized_avg_pool2d")
    with pytest.raises(ValueError, match=rf": {name} must have one element or sizes \[3\]"):
        opsmith.quantized_avg_pool2d(**arguments | {name: arguments[name][:2]})
    with pytest.raises(TypeError, match=f": {name} must be .*, but is float64"):
        opsmith.quantized_avg_pool2d(**arguments | {name: arguments[name].double()})


@pytest.mark.parametrize("op", ["quantize", "dequantize", *PRODUCTS])
def test_a_bad_scale_is_refused_for_an_empty_input_too(op):
    arguments = valid_call(op)
    arguments["weight_scale" if op in PRODUCTS else "scale"].zero_()
    with pytest.raises(ValueError, match="must be positive"):
        getattr(opsmith, op)(**arguments | {"input": arguments["input"][:0]})


INT8, PAIR = torch.zeros((), dtype=torch.int8), torch.ones(2)
MISTAKES = [
    ("quantize", {"scale": PAIR}, "scale must have one element or sizes [3], one for each channel"),
    ("quantize", {"scale": torch.ones(1, 1)}, "but has sizes [1, 1]"),
    ("quantize", {"scale": torch.ones(3).double()}, "scale must be float32, but is float64"),
    ("quantize", {"zero_point": torch.tensor(0)}, "zero_point must be uint8 or int8, but is int64"),
    ("quantize", {"axis": 4}, "axis must be a dimension of input [2, 3, 4, 4] for a scale of"),
    ("dequantize", {"zero_point": INT8}, "zero_point must"),
    ("dequantize", {"zero_point": PAIR.byte()}, "zero_point must have one element or sizes [3]"),
    ("quantized_linear", {"input": random_bytes([5])}, "last size of input must be 4 for weight"),
    ("quantized_linear", {"input_scale": PAIR}, "input_scale must have sizes [] or [1], but has"),
    ("quantized_linear", {"input_zero_point": INT8}, "input_zero_point must"),
    ("quantized_linear", {"weight": torch.ones(3, 4)}, "weight must be uint8 or int8, but is"),
    ("quantized_linear", {"bias": torch.ones(3)}, "bias must be int32, but is float32"),
    ("quantized_conv2d", {"bias": PAIR.int()}, "bias must have sizes [3]"),
    ("quantized_conv2d", {"weight_scale": PAIR}, "weight_scale must have one element or sizes [3]"),
    ("quantized_conv2d", {"weight_zero_point": PAIR.char()}, "weight_zero_point must have one"),
    ("quantized_conv2d", {"output_zero_point": PAIR.char()}, "output_zero_point must have sizes"),
    ("quantized_conv2d", {"groups": 3}, "input must have 12 channels"),
]


@pytest.mark.parametrize(("op", "change", "message"), MISTAKES)
def test_a_mistake_is_named(op, change, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=f"^{op}: .*{re.escape(message)}"):
        getattr(opsmith, op)(**valid_call(op) | change)
