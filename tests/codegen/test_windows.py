"""A user's pooling ops, windows/ops.yaml, give the values and gradients of their formulas."""

import os
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import opsmith

HERE = Path(__file__).parent

each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=[pytest.mark.needs_cuda, pytest.mark.shim_only])]
)
each_layout = pytest.mark.parametrize(
    "layout", [torch.clone, lambda x: x.movedim(1, -1).contiguous().movedim(-1, 1)]
)


@pytest.fixture(scope="module")
def pools(build):
    options = ["--cuda"] * ("OPSMITH_CUDA_PLUGIN" in os.environ)
    return build(HERE / "windows/ops.yaml", *options, NVCC=str(HERE.parent / "cuda/shim/nvcc.py"))


def randn(*sizes, dtype=torch.float64):
    return torch.randn(sizes, generator=torch.Generator().manual_seed(sum(sizes))).to(dtype)


def assert_same_with_gradients(ours, theirs, tensors, device):
    """Also with each tensor as the only one that requires grad, so that no other is saved."""
    for only in (None, *range(len(tensors))) if tensors[1:] else (None,):
        wanted = [only in (None, index) for index in range(len(tensors))]
        pairs = list(zip(tensors, wanted, strict=True))
        leaves = [opsmith.from_dlpack(t).to(device).requires_grad_(w) for t, w in pairs]
        wide = [t.double().clone().requires_grad_(w) for t, w in pairs]
        actual, expected = ours(*leaves), theirs(*wide)
        weights = randn(*expected.shape, dtype=tensors[0].dtype)
        actual.backward(opsmith.from_dlpack(weights).to(device))
        expected.backward(weights.double())
        results = [(actual.detach(), expected.detach())]
        results += [(a.grad, b.grad) for a, b in zip(leaves, wide, strict=True) if b.requires_grad]
        for got, want in results:
            torch.testing.assert_close(torch.from_dlpack(got.to("cpu")), want.to(tensors[0].dtype))


def sums(x, kernel, stride, padding, dilation, ceil_mode):
    """A convolution with ones, cut to the windows that pooling has."""
    height, width = F.max_pool2d(x, kernel, stride, padding, dilation, ceil_mode).shape[-2:]
    ones = torch.ones(x.shape[1], 1, *kernel, dtype=x.dtype)
    longer = F.pad(x, [0, stride[1], 0, stride[0]])
    return F.conv2d(longer, ones, None, stride, padding, dilation, x.shape[1])[..., :height, :width]


@each_device
@each_layout
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    ("sizes", "settings"),
    [
        ((2, 3, 9, 70), ([2, 2], [2, 2], [0, 0], [1, 1], False)),
        ((1, 19, 11, 12), ([3, 2], [2, 3], [1, 1], [2, 3], True)),
        ((1, 2, 20, 23), ([17, 19], [3, 2], [1, 0], [1, 1], False)),
    ],
)
def test_several_reductions_of_one_window(pools, sizes, settings, dtype, layout, device):
    def spread(x):
        return F.max_pool2d(x, *settings) + F.max_pool2d(-x, *settings) + sums(x, *settings)

    x = layout(randn(*sizes, dtype=dtype))
    assert_same_with_gradients(lambda x: pools.spread(x, *settings), spread, [x], device)


@each_layout
@pytest.mark.parametrize("sizes", [(1, 1, 301, 333), (2, 67, 41, 43), (1, 530, 9, 9)])
def test_tiles_and_threads_change_no_bit(pools, sizes, layout):
    x, settings = randn(*sizes, dtype=torch.float32), ([3, 3], [2, 2], [1, 1], [1, 1], False)
    parts = opsmith.max_pool2d(x, *settings) + opsmith.max_pool2d(-x, *settings)
    parts += opsmith.avg_pool2d(x, *settings[:3], divisor_override=1)
    for threads in (1, 3):
        opsmith.set_num_threads(threads)
        assert opsmith.equal(pools.spread(layout(x), *settings), parts)


@each_device
@each_layout
@pytest.mark.parametrize("weights", [(2, 5, 4, 5, 6), (4, 1, 6), ()], ids=str)
def test_tensors_broadcast_before_the_windows_slide(pools, weights, layout, device):
    def weighted(x, w):
        def total(t):
            return F.avg_pool3d(t.expand_as(x), [3, 2, 3], [1, 2, 2], 1, divisor_override=1)

        return total(x * w) / total(w.abs())

    tensors = [layout(randn(2, 5, 4, 5, 6)), randn(*weights)]
    assert_same_with_gradients(
        lambda x, w: pools.weighted(x, w, [3, 2, 3], [1, 2, 2], 1), weighted, tensors, device
    )


@each_device
@pytest.mark.parametrize("counts_padding", [False, True])
def test_a_mean_counts_the_padding_only_if_asked(pools, counts_padding, device):
    def average(x):
        return pools.average(x, 3, 2, 1, 2, True, counts_padding)

    x = opsmith.tensor([[0.0, 3, 0, 9, 0, 6]], device=device).requires_grad_()
    # The taps are at -1, 1, 3, and at 1, 3, 5, and at 3, 5, 7. Only -1 and 6 are padding.
    values = [12 / (3 if counts_padding else 2), 6, 7.5]
    first = 1 / (3 if counts_padding else 2)
    slopes = [0, first + 1 / 3, 0, first + 1 / 3 + 1 / 2, 0, 1 / 3 + 1 / 2]
    assert average(x).tolist() == [values]
    average(x).sum().backward()
    assert x.grad.tolist()[0] == pytest.approx(slopes)


@each_device
def test_integers_and_tests_become_floats(pools, device):
    means = pools.average(opsmith.tensor([[1, 2, 5, 7]], device=device), 2)
    assert (means.dtype, means.tolist()) == (opsmith.float32, [[1.5, 6]])
    x = opsmith.tensor([[1.0, 2, 5, 7]], dtype=opsmith.float16, device=device)
    assert pools.share_above(x, 1.5, 2).tolist() == [[0.5, 1]]


def test_a_window_of_padding_alone_has_no_mean(pools):
    assert str(pools.average(opsmith.ones([1, 1]), 2, 1, 1, 2).tolist()) == "[[nan]]"


def test_a_failed_requirement_leaves_out_untouched(pools):
    x, out = opsmith.ones([1, 2, 2, 2]), opsmith.full([1, 1, 1, 1], 7.0)
    with pytest.raises(ValueError, match="every element must satisfy `w != 0`"):
        pools.weighted(x, x * 0, 2, out=out)
    assert out.item() == 7


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_errors_name_the_tensor_and_channels_last_stays(pools, device):
    with pytest.raises(ValueError, match=r"spread: x must be 3-d or 4-d, but has sizes \[5, 5\]"):
        pools.spread(opsmith.zeros([5, 5], device=device), 2)
    x = opsmith.zeros([2, 6, 6, 3], device=device).permute([0, 3, 1, 2])
    assert pools.spread(x, 2).is_contiguous(opsmith.channels_last)


def test_opsmith_test_checks_them_without_help(pools, verdicts):
    found = verdicts(pools, "windows")
    assert not [(name, c) for name, checks in found.items() for c, v in checks.items() if v.failure]
    assert all(checks["reference"].passes for checks in found.values())
    assert all(found[name]["gradient"].passes for name in ("spread", "weighted", "average"))
