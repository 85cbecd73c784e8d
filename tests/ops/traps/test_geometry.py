"""Empty and size-1 dimensions, offsets beyond 32 bits, and the edges of windows.

test_properties.py has the other faults of layout: gaps, reversal, odd strides and overlap.
"""

from itertools import count, product

import pytest
import torch
from opsmith._codegen.signature import Base

from ..support.cases import CASES, SIZES
from ..support.exchange import map_tensors, tensors_in, to_torch
from ..support.layouts import far_apart
from ..support.reference import check_against_pytorch
from .exact import run, small_integers

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch's, about empty tensors

WITH_TENSORS = [overload for overload in CASES if CASES[overload][0].entry.signature.tensors]
WRONG_WHEN_EMPTY = ["multi_margin_loss", "multilabel_margin_loss"]  # PyTorch leaves these unset


@pytest.mark.parametrize("overload", WITH_TENSORS)
def test_any_dimension_may_be_empty_or_single(overload):
    sizes = [1] if overload in WRONG_WHEN_EMPTY else [0, 1]
    for case, letter, size in product(CASES[overload], SIZES, sizes):
        check_against_pytorch(case, case.make(case.usual_dtype, SIZES | {letter: size}))


@pytest.mark.parametrize("overload", WRONG_WHEN_EMPTY)
def test_the_mean_loss_of_no_samples_is_nan_and_their_sum_zero(overload):
    case = CASES[overload][0]
    arguments = case.place(case.make(torch.float32, dict.fromkeys(SIZES, 0)))
    each, mean, total = (case.run(arguments | {"reduction": code}) for code in range(3))
    assert (each.shape, mean.isnan().item(), total.item()) == ((0,), True, 0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int32], ids=str)
def test_a_product_of_no_terms_leaves_the_scaled_addend(dtype):
    for name, *shapes in [
        ("addmm", [2, 5], [2, 0], [0, 5]),
        ("addmv", [5], [5, 0], [0]),
        ("addbmm", [2, 5], [3, 2, 0], [3, 0, 5]),
        ("addbmm", [2, 5], [0, 2, 4], [0, 4, 5]),
        ("baddbmm", [3, 2, 5], [3, 2, 0], [3, 0, 5]),
    ]:
        addend, left, right = (small_integers(*shape).to(dtype) for shape in shapes)
        assert torch.equal(run(name, addend, left, right, beta=-3, alpha=9), -3 * addend), name
    bias = small_integers(5).to(dtype)
    result = run("linear", bias.new_empty(2, 0), bias.new_empty(5, 0), bias)
    assert torch.equal(result, bias.expand(2, 5))


MOST_SPREAD = 5  # tensors in one call, so that their gaps fit the addresses of the shim's device


def spread(arguments, dim, first):
    places = count(-first)
    return map_tensors(
        lambda t: far_apart(t, dim) if 0 <= next(places) < MOST_SPREAD else t, arguments
    )


@pytest.mark.shim_only  # a GPU would need memory for the gaps too
@pytest.mark.parametrize("overload", [name for name in WITH_TENSORS if name != "view"])
def test_elements_may_be_more_than_2_to_the_31_apart(overload):
    case = CASES[overload][-1]
    arguments = case.make(case.usual_dtype)
    expected = case.run(case.place(arguments))
    for dim, first in product((0, -1), range(0, len([*tensors_in(arguments)]), MOST_SPREAD)):
        actual = case.run(spread(case.place(arguments), dim, first))
        if case.is_uninitialized:
            assert actual.shape == expected.shape
        else:
            torch.testing.assert_close(to_torch(actual), to_torch(expected), equal_nan=True)


@pytest.mark.parametrize("rank", [1, 2])
def test_a_window_that_overhangs_the_padding_is_not_divided_by_the_overhang(rank):
    # Windows of 5 start at -1, 2 and 5. Cells -1 and 7 are padding, and 8 and 9 are nothing.
    ones, window = torch.ones([1, 1] + [7] * rank), ([5] * rank, [3] * rank, [1] * rank, True)
    along_one = torch.tensor([4 / 5, 1, 2 / 3])
    expected = (along_one if rank == 1 else along_one.outer(along_one))[None, None]
    torch.testing.assert_close(run(f"avg_pool{rank}d", ones, *window, True), expected)
    assert torch.equal(run(f"avg_pool{rank}d", ones, *window, False), torch.ones_like(expected))


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_each_tap_of_a_transposed_convolution_lands_in_its_place(rank):
    stride, dilation, padding, extra, length, taps = 4, 3, 2, 3, 3, 2
    x, weight = small_integers(2, 3, *[length] * rank), small_integers(3, 5, *[taps] * rank)
    reach = stride * (length - 1) + dilation * (taps - 1) + 1 + extra
    canvas = torch.zeros(2, 5, *[reach] * rank)
    for cell, tap in product(
        product(range(length), repeat=rank), product(range(taps), repeat=rank)
    ):
        place = (stride * i + dilation * k for i, k in zip(cell, tap, strict=True))
        canvas[..., *place] += x[..., *cell] @ weight[..., *tap]
    result = run(f"conv_transpose{rank}d", x, weight, None, stride, padding, extra, 1, dilation)
    assert torch.equal(result, canvas[..., *[slice(padding, -padding)] * rank])


@pytest.mark.parametrize(
    "overload", [name for name in CASES if CASES[name][0].entry.signature.find("padding", Base.INT)]
)
def test_negative_padding_is_refused(overload):
    case = CASES[overload][1]
    arguments = case.place(case.make(torch.float32))
    arguments["padding"][-1] = -1
    with pytest.raises(ValueError, match="padding"):
        case.run(arguments)
