"""The hand-written backward kernels, at sizes that cross their blocks, and at their edges."""

import math

import pytest
import torch

import opsmith

from .support.exchange import map_tensors, to_opsmith, to_torch
from .support.gradients import gradients_of, is_floating
from .support.images import channels_last
from .support.thread_counts import on_each_thread_count

TOLERANCES = {torch.float64: 1e-11, torch.float32: 1e-5, torch.bfloat16: 2**-7}
each_dtype = pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
each_layout = pytest.mark.parametrize("layout", [torch.clone, channels_last])


def randn(*sizes, dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(sizes))
    return torch.randn(sizes, dtype=torch.float64, generator=generator).to(dtype)


def randint(below, *sizes):
    return torch.randint(below, sizes, generator=torch.Generator().manual_seed(below))


@pytest.fixture
def check(device):
    """Compares with PyTorch's gradients in float64, on several numbers of threads."""

    def compare(name, *arguments, **options):
        given = dict(enumerate(arguments))
        floats = [i for i, a in given.items() if isinstance(a, torch.Tensor) and is_floating(a)]

        def gradients(library, values):
            def run(tracked):
                return getattr(library, name)(*tracked.values(), **options)

            return gradients_of(run, values, floats)

        exact = gradients(torch.ops.aten, given | {i: given[i].double() for i in floats})
        placed = map_tensors(lambda tensor: to_opsmith(tensor).to(device), given)
        if device == "cpu":
            actual, *others = on_each_thread_count(gradients, opsmith, placed)
            for other in others:
                torch.testing.assert_close(other, actual, rtol=0, atol=0, equal_nan=True)
        else:
            actual = gradients(opsmith, placed)
        for ours, theirs in zip(actual, exact, strict=True):
            allowed = TOLERANCES[ours.dtype] * theirs.abs().max().item()
            torch.testing.assert_close(ours.double(), theirs, rtol=0, atol=allowed)

    return compare


@each_dtype
@each_layout
@pytest.mark.parametrize(
    ("image", "filters", "settings"),
    [
        ((2, 70, 5, 6), (9, 70, 3, 3), {"padding": [1]}),
        ((1, 3, 4, 5), (270, 3, 2, 2), {}),
        ((2, 200, 5, 4), (6, 200, 1, 1), {"stride": [2], "padding": [1]}),
        ((1, 2, 3, 530), (3, 2, 2, 3), {"padding": [1]}),
        ((3, 4, 27, 25), (4, 2, 3, 3), {"groups": 2}),
        ((2, 19, 9, 8), (19, 1, 3, 2), {"groups": 19, "stride": [2], "padding": [2]}),
        ((1, 2, 9, 8), (3, 2, 3, 3), {"dilation": [40], "padding": [38]}),
        ((1, 2, 50, 47), (3, 2, 2, 3), {"stride": [20]}),
        pytest.param((6, 32, 30, 30), (32, 32, 3, 3), {}, marks=pytest.mark.slow_on_shim),
    ],
    ids=str,
)
def test_convolution(check, image, filters, settings, layout, dtype):
    x, weight = (layout(randn(*sizes, dtype=dtype)) for sizes in (image, filters))
    check("conv2d", x, weight, randn(filters[0], dtype=dtype), **settings)


def test_a_transposed_convolution_whose_output_padding_passes_its_stride(check):
    settings = {"stride": [2], "dilation": [4], "output_padding": [3]}
    check("conv_transpose2d", randn(2, 3, 4, 5), randn(3, 2, 2, 3), **settings)


@pytest.mark.cpu_only
@pytest.mark.needs_cuda
@each_layout
def test_the_gradient_of_filters_without_cudnn(layout):
    x, weight = layout(randn(2, 4, 3, 6, 7)), layout(randn(6, 2, 2, 3, 2))

    def gradient(device):
        def run(given):
            return opsmith.conv3d(
                *given.values(), stride=2, padding=1, dilation=[1, 1, 2], groups=2
            )

        placed = {"x": to_opsmith(x).to(device), "weight": to_opsmith(weight).to(device)}
        return gradients_of(run, placed, ["weight"])

    with opsmith.cuda.configure(libraries=False):
        torch.testing.assert_close(gradient("cuda"), gradient("cpu"))


@each_dtype
@each_layout
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("max_pool2d", ([3, 3], [2, 2], [1, 1])),
        ("avg_pool2d", ([3, 4], [2, 3], [1, 2], True)),
        ("adaptive_avg_pool2d", ([4, 13],)),
    ],
    ids=str,
)
def test_pooling(check, name, settings, layout, dtype):
    check(name, layout(randn(2, 37, 9, 10, dtype=dtype)), *settings)


@each_dtype
@each_layout
@pytest.mark.parametrize("name", ["max_pool3d", "avg_pool3d"])
def test_pooling_of_volumes(check, name, layout, dtype):
    check(name, layout(randn(2, 19, 5, 6, 7, dtype=dtype)), [3, 2, 3], [2, 1, 3], [1, 0, 1])


def test_a_maximum_goes_to_the_first_of_equals_and_to_the_last_nan(check):
    rows = [[1, 1, 0], [-math.inf] * 3, [math.nan, 2, math.nan], [0, math.nan, 2]]
    check("max_pool1d", torch.tensor([rows]), [3])


@each_dtype
@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
@pytest.mark.parametrize("sizes", [(70, 45), (3, 2500), (2, 70, 45), (2, 600, 3)], ids=str)
def test_softmax(check, name, sizes, dtype):
    check(name, randn(*sizes, dtype=dtype), 1)


@each_dtype
@pytest.mark.parametrize("sizes", [(70, 45), (3, 2500)], ids=str)
def test_row_norms(check, sizes, dtype):
    x, weight, bias = randn(*sizes, dtype=dtype), *randn(2, sizes[1], dtype=dtype)
    check("layer_norm", x, [sizes[1]], weight, bias)
    check("rms_norm", x, [sizes[1]], weight, 1e-5)


@each_dtype
@each_layout
@pytest.mark.parametrize("sizes", [(3, 6, 21, 23), (3, 530, 2, 1), (40, 6, 1, 1)], ids=str)
def test_channel_norms(check, sizes, layout, dtype):
    x, weight, bias = layout(randn(*sizes, dtype=dtype)), *randn(2, sizes[1], dtype=dtype)
    check("group_norm", x, 2, weight, bias)
    check("batch_norm", x, weight, bias, None, None, True, 0.1, 1e-5, False)


@pytest.mark.parametrize(("shift", "scale"), [(1e4, 1), (0, 1e20)])
def test_norms_lose_nothing_far_from_zero_or_at_a_huge_scale(check, shift, scale):
    x, weight = randn(4, 6, 50) * scale + shift, randn(6)
    check("layer_norm", x, [50], randn(50))
    check("group_norm", x, 2, weight)
    check("batch_norm", x, weight, None, None, None, True, 0.1, 1e-5, False)


@each_dtype
@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(("queries", "keys", "features"), [(130, 70, 16), (65, 140, 70)])
def test_attention(check, queries, keys, features, is_causal, dtype):
    shapes = ((queries, features), (keys, features), (keys, features + 1))
    operands = (randn(1, 2, *shape, dtype=dtype) for shape in shapes)
    check("scaled_dot_product_attention", *operands, is_causal=is_causal)


def test_a_query_that_sees_no_key_gives_no_gradient(check):
    sees = torch.ones(5, 6, dtype=torch.bool).tril(-1)
    check("scaled_dot_product_attention", randn(2, 5, 4), randn(2, 6, 4), randn(2, 6, 3), sees)


def test_a_query_whose_scores_all_overflow_gives_the_values_no_gradient(device):
    query, key, value = (
        opsmith.full([1, 3, 4], each, device=device) for each in (1e20, -1e20, 1.0)
    )
    opsmith.scaled_dot_product_attention(query, key, value.requires_grad_()).sum().backward()
    assert not to_torch(value.grad).any()


@pytest.mark.slow_on_shim
def test_attention_with_more_scores_than_cuda_holds_at_once(check):
    operands = (randn(1, 2, rows, 4) for rows in (3000, 2999, 2999))
    check("scaled_dot_product_attention", *operands, is_causal=True)


def test_attention_drops_the_same_weights_while_it_records(device):
    query, key = (to_opsmith(randn(2, rows, 7)).to(device) for rows in (9, 7))
    value = opsmith.eye(7, device=device)

    def attend():
        opsmith.manual_seed(1)
        return opsmith.scaled_dot_product_attention(query, key, value, dropout_p=0.4)

    weights = to_torch(attend())
    value.requires_grad_()
    recorded = attend()
    recorded.sum().backward()
    assert 0.2 < (weights == 0).float().mean() < 0.6
    torch.testing.assert_close(to_torch(recorded.detach()), weights)
    torch.testing.assert_close(to_torch(value.grad)[:, 0], weights.sum((0, 1)))


@each_dtype
def test_lookups(check, dtype):
    table = randn(300, 70, dtype=dtype)
    check("embedding", table, randint(300, 20, 30), 5, True)
    check("index_select", table, 1, randint(70, 100))
    check("gather", table, 0, randint(300, 90, 60))


def test_an_index_that_is_repeated_often_keeps_its_total_exact(device):
    table = opsmith.zeros([2, 3], device=device).requires_grad_()
    rows = opsmith.embedding(table, opsmith.ones([4000], dtype=opsmith.int64, device=device))
    rows.backward(opsmith.full_like(rows, 0.1))
    assert table.grad.tolist() == [[0] * 3, [400] * 3]


def test_cumprod_with_zeros(check):
    check("cumprod", torch.tensor([[2.0, 0, 3, 0, 5], [0, 2, 3, 4, 5], [2, 3, 4, 5, 0]]), 1)


def test_what_follows_a_zero_in_cumprod_cannot_spoil_what_precedes_it():
    x = opsmith.tensor([2.0, 0, math.inf], requires_grad=True)
    x.cumprod(0).sum().backward()
    assert x.grad[0].item() == 1


def test_a_mean_over_repeats_survives_a_total_that_overflows_float16():
    table = opsmith.zeros([1, 1], dtype=opsmith.float16).requires_grad_()
    rows = table.embedding(opsmith.zeros([100], dtype=opsmith.int64), scale_grad_by_freq=True)
    rows.backward(rows.detach() + 1000)
    assert table.grad.item() == 1000


def test_a_tiny_difference_in_a_huge_distance(check):
    check("cdist", torch.tensor([[1e-30, 1e20]]), torch.zeros(1, 2), 0.5)


def test_a_nan_score_is_no_active_hinge(check):
    check("multi_margin_loss", torch.tensor([[math.nan, 1, 2]]), torch.tensor([1]), 2)


@pytest.mark.cpu_only
def test_empty_class_probabilities_get_a_gradient():
    target = opsmith.zeros([0, 3]).requires_grad_()
    opsmith.cross_entropy_loss(opsmith.zeros([0, 3]), target).backward()
    assert target.grad.shape == (0, 3)


@pytest.mark.parametrize("scale", [1, 1e200])
def test_the_nuclear_norm_of_an_ill_conditioned_matrix(check, scale):
    rotation = torch.linalg.qr(randn(6, 4, dtype=torch.float64)).Q
    check("nuclear_norm", rotation * torch.tensor([1, 0.1, 1e-4, 1e-9]).double() * scale)
