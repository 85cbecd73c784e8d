"""Products of vectors, batches and tensors. tests/kernels/gemm covers the single product."""

import math

import pytest
import torch

import opsmith

from .support.layouts import LAYOUTS, stepped
from .support.matrices import (
    FLOATS,
    HALVES,
    assert_near,
    assert_refused,
    assert_rounded_once,
    assert_threads_change_no_bit,
    integers,
    normal,
    wide,
)

DTYPES = [opsmith.int8, opsmith.int64, *FLOATS]

MATMUL_SIZES = [
    ((300,), (300,)),
    ((300,), (300, 7)),
    ((7, 300), (300,)),
    ((2, 3, 7, 40), (40,)),
    ((40,), (2, 3, 40, 7)),
    ((40,), (1, 40, 7)),
    ((2, 3, 35, 40), (40, 7)),
    ((2, 3, 35, 40), (1, 1, 1, 40, 7)),
    ((35, 40), (2, 3, 40, 16)),
    ((2, 1, 5, 4), (3, 4, 1)),
    ((700, 3, 3), (700, 3, 3)),
    ((3, 110, 100), (3, 100, 120)),
    ((2, 3, 0), (2, 0, 4)),
    ((2, 3, 0), (0, 4)),
    ((0, 3, 2), (1, 2, 4)),
]

# The sizes of each op's factors for a result of `n` by `n` and an inner size `k`, and its product.
ADDING_OPS = {
    "addmv": (lambda n, k: ((n, k), (k,)), torch.matmul),
    "addr": (lambda n, k: ((n,), (n + 1,)), torch.outer),
    "baddbmm": (lambda n, k: ((3, n, k), (3, k, n)), torch.matmul),
    "addbmm": (lambda n, k: ((3, n, k), (3, k, n)), lambda a, b: (a @ b).sum(0)),
}


@pytest.mark.parametrize(("left", "right"), MATMUL_SIZES, ids=str)
def test_matmul_is_exact_in_every_rank_and_dtype(left, right):
    for dtype in DTYPES:
        a, b = integers(*left, dtype=dtype), integers(*right, dtype=dtype)
        assert_rounded_once(a @ b, wide(a) @ wide(b))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_matmul_reads_any_layout(layout):
    for left, right in MATMUL_SIZES[:-3]:
        a, b = LAYOUTS[layout](integers(*left)), LAYOUTS[layout](integers(*right))
        assert_rounded_once(a @ b, wide(a) @ wide(b))


@pytest.mark.parametrize("op", ADDING_OPS)
@pytest.mark.parametrize(("n", "k"), [(2, 4), (40, 300), (3, 0)])
def test_the_addend_is_scaled_broadcast_and_rounded_with_the_product(op, n, k):
    sizes, multiply = ADDING_OPS[op]
    for dtype in DTYPES:
        a, b = (stepped(integers(*size, dtype=dtype)) for size in sizes(n, k))
        product = multiply(wide(a), wide(b))
        for size in ((), product.shape[-1:], (*product.shape[:-1], 1), product.shape):
            addend = integers(*size, dtype=dtype)
            expected = -5 * wide(addend) + 7 * product
            assert_rounded_once(getattr(opsmith, op)(addend, a, b, beta=-5, alpha=7), expected)
        getattr(opsmith, op + "_")(addend, a, b, beta=-5, alpha=7)
        assert_rounded_once(addend, expected)


@pytest.mark.parametrize("op", ADDING_OPS)
def test_a_beta_of_zero_ignores_nan_in_the_addend(op):
    sizes, multiply = ADDING_OPS[op]
    for dtype in FLOATS:
        a, b = (integers(*size, dtype=dtype) for size in sizes(24, 4))
        result = getattr(opsmith, op)(opsmith.full([1], math.nan, dtype=dtype), a, b, beta=0)
        assert_rounded_once(result, multiply(wide(a), wide(b)))


@pytest.mark.parametrize("dtype", HALVES)
def test_addbmm_sums_a_long_batch_in_float32(dtype):
    ones = opsmith.ones([10240, 2, 1], dtype=dtype)
    result = opsmith.addbmm(ones[0, 0], ones, ones.transpose(1, 2), beta=0, alpha=0.5)
    assert result.tolist() == [[5120, 5120], [5120, 5120]]


@pytest.mark.parametrize("dtype", DTYPES)
def test_dot_is_exact_across_its_pieces(dtype):
    for length in (0, 2048, 2049, 70001):
        a, b = integers(length, dtype=dtype), stepped(integers(length + 1, dtype=dtype)[1:])
        assert_rounded_once(opsmith.dot(a, b), wide(a) @ wide(b))


def test_dot_of_sixteen_million_floats_keeps_its_digits():
    value = opsmith.full([], 0.7)
    vector = value.expand([4096**2])
    assert_near(opsmith.dot(vector, vector), 4096**2 * wide(value) ** 2)


@pytest.mark.parametrize(
    ("left", "right"),
    [((100_000,), (100_000,)), ((500, 9, 30), (500, 30, 11)), ((2, 300, 600), (2, 600, 12))],
    ids=str,
)
def test_threads_change_no_bit_of_a_product(left, right):
    a, b = normal(*left), normal(*right, seed=1)
    assert_threads_change_no_bit(lambda: a @ b)


def test_chain_matmul_takes_the_cheapest_order():
    # In any other order there would be a product of 2**40 elements.
    column = opsmith.ones([1, 1]).expand([2**20, 1])
    row = column.transpose(0, 1)
    assert opsmith.chain_matmul([column, row, column, row, column])[-1].item() == 2**40


@pytest.mark.parametrize("dtype", DTYPES)
def test_chain_matmul_rounds_once(dtype):
    chain = [integers(*size, dtype=dtype) for size in ((3, 90), (90, 40), (40, 70), (70, 2))]
    assert_rounded_once(opsmith.chain_matmul(chain), torch.linalg.multi_dot([*map(wide, chain)]))


def test_a_chain_of_one_matrix_is_a_copy():
    matrix = opsmith.ones([2, 2])
    opsmith.chain_matmul([matrix]).fill_(0)
    assert matrix.tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize("dtype", [opsmith.int32, opsmith.bfloat16, opsmith.float32])
@pytest.mark.parametrize(
    ("batch", "outputs", "width1", "width2"),
    [((), 4, 50, 60), ((3, 25), 300, 200, 2), ((2,), 3, 0, 2), ((2,), 3, 2, 0), ((0,), 3, 2, 2)],
)
def test_bilinear_rounds_once(dtype, batch, outputs, width1, width2):
    sizes = ((*batch, width1), (*batch, width2), (outputs, width1, width2), (outputs,))
    arguments = [integers(*size, dtype=dtype) for size in sizes]
    x, y, weight, bias = map(wide, arguments)
    product = torch.einsum("...i,kij,...j->...k", x, weight, y)
    assert_rounded_once(opsmith.bilinear(*arguments), product + bias)
    assert_rounded_once(opsmith.bilinear(*arguments[:3]), product)


@pytest.mark.parametrize(
    ("left", "right", "dims"),
    [
        ((3, 4, 5, 6), (6, 2, 4), ([-1, 1], [0, 2])),
        ((3, 4), (3, 4), ([0, 1], [0, 1])),
        ((3, 4), (2,), ([], [])),
        ((), (), ([], [])),
        ((3, 1, 5), (4, 1, 2), ([1, 2], [0, 1])),
        ((3, 0), (0, 2), ([1], [0])),
    ],
    ids=str,
)
def test_tensordot_pairs_and_broadcasts_dimensions(left, right, dims):
    a, b = integers(*left), integers(*right)
    assert_rounded_once(opsmith.tensordot(a, b, *dims), torch.tensordot(wide(a), wide(b), dims))


DOUBLES = opsmith.zeros([2, 2], dtype=opsmith.float64)


@pytest.mark.parametrize(
    ("op", "arguments", "error", "message"),
    [
        ("matmul", [(), (2,)], ValueError, "self must be at least 1-d, but has sizes []"),
        ("matmul", [(2, 3, 4), (5,)], ValueError, "the inner sizes 4 and 5 differ"),
        ("matmul", [(2, 3, 4), (3, 4, 5)], ValueError, "batch of self [2] with that of other [3]"),
        ("matmul", [(2,), DOUBLES], TypeError, "other must be float32 like self, but is float64"),
        ("dot", [(2,), (3,)], ValueError, "tensor must have sizes [2] like self, but has [3]"),
        ("mv", [(2, 3), (2,)], ValueError, "cannot multiply self [2, 3] by vec [2]"),
        ("addmv", [(3,), (2, 3), (3,)], ValueError, "self must broadcast to the sizes [2] of"),
        ("addr", [(), (2, 2), (2,)], ValueError, "vec1.ndim == 1"),
        ("bmm", [(1, 2, 2), (3, 2, 2)], ValueError, "the batch sizes 1 and 3 differ"),
        ("baddbmm", [(), (1, 2, 3), (1, 2, 3)], ValueError, "the inner sizes 3 and 2 differ"),
        ("addbmm", [(1, 2, 2)] * 3, ValueError, "self must broadcast to the sizes [2, 2] of"),
        ("chain_matmul", [[]], ValueError, "matrices must not be empty"),
        ("chain_matmul", [[(2, 2), (2,)]], ValueError, "matrices[1] must be 2-d"),
        ("chain_matmul", [[(1, 2), (2, 3), (4, 1)]], ValueError, "[2, 3] by matrices[2] [4, 1]"),
        ("bilinear", [(5, 2), (1, 3), (4, 2, 3)], ValueError, "input2 must have sizes [5, 3]"),
        ("bilinear", [(2,), (3,), (4, 3, 2)], ValueError, "weight must have sizes [4, 2, 3]"),
        ("bilinear", [(2,), (3,), (4, 2, 3), (1,)], ValueError, "bias must have sizes [4]"),
        ("tensordot", [(2,), (2,), [0], []], ValueError, "must be as long as dims_self [0]"),
        ("tensordot", [(2, 2), (2, 2), [0, -2], [0, 1]], ValueError, "dims_self must not repeat"),
        ("tensordot", [(2,), (3,), [0], [0]], ValueError, "the sizes 2 and 3 differ"),
        ("tensordot", [(), (1,), [0], [0]], IndexError, "dims_self must be empty"),
    ],
)
def test_bad_arguments_are_named(op, arguments, error, message):
    assert_refused(op, arguments, {}, error, message)
