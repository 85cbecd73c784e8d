"""Cross products, the nuclear norm and pairwise distances."""

import math
import subprocess
import sys

import pytest
import torch

import opsmith

from .support.layouts import LAYOUTS
from .support.matrices import (
    FLOATS,
    assert_near,
    assert_refused,
    assert_rounded_once,
    assert_threads_change_no_bit,
    integers,
    normal,
    wide,
)

ORDERS = [0, 0.5, 1, 2, 3.5, math.inf]


def distances(x1, x2, p):
    return torch.cdist(wide(x1), wide(x2), p, "donot_use_mm_for_euclid_dist")


def test_cross_defaults_to_the_first_dimension_of_three_and_broadcasts():
    a, b = integers(2, 3, 1, 3), integers(1, 3, 4, 3)
    assert_rounded_once(opsmith.cross(a, b), torch.linalg.cross(wide(a), wide(b), dim=1))
    assert_rounded_once(opsmith.cross(a, b, -1), torch.linalg.cross(wide(a), wide(b)))


def test_cross_of_float16_cancels_products_beyond_its_range():
    a, b = (opsmith.tensor([1000, 1000, z], dtype=opsmith.float16) for z in (1000, 1001))
    assert opsmith.cross(a, b).tolist() == [1000, -1000, 0]


@pytest.mark.parametrize("dtype", FLOATS)
def test_nuclear_norm_over_any_two_dimensions(dtype):
    x = normal(7, 3, 150, 2, dtype=dtype)
    for dim in ([0, 2], [2, 0], [-1, 1]):
        for keepdim in (False, True):
            expected = torch.linalg.matrix_norm(wide(x), "nuc", dim, keepdim)
            assert_near(opsmith.nuclear_norm(x, dim, keepdim), expected)


def test_nuclear_norm_of_a_matrix_past_lapacks_block_size():
    x = normal(170, 200, dtype=opsmith.float64)
    assert_near(opsmith.nuclear_norm(x), torch.linalg.matrix_norm(wide(x), "nuc"))


def test_nuclear_norm_in_a_process_without_pytorch():
    # Beside PyTorch, MKL may serve the calls that LAPACK makes inside itself.
    program = (
        "import opsmith\n"
        "x = opsmith.tensor([[1.0 + (i == j) for j in range(200)] for i in range(200)])\n"
        "print(opsmith.nuclear_norm(x).item())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "400.0\n"


@pytest.mark.parametrize("scale", [0.0, 1e-300, 1e300])
def test_nuclear_norm_at_the_ends_of_the_range(scale):
    x = normal(5, 4, dtype=opsmith.float64)
    assert_near(opsmith.nuclear_norm(x * scale), torch.linalg.matrix_norm(wide(x), "nuc") * scale)


def test_nuclear_norm_of_empty_matrices_is_zero():
    assert opsmith.nuclear_norm(opsmith.zeros([2, 0, 3])).tolist() == [0, 0]


def test_nuclear_norm_passes_on_nan_and_infinity_in_silence(capfd):
    x = opsmith.ones([4, 3, 3])
    x[1, 0, 1].fill_(math.nan)
    x[2:, 2, 2].fill_(-math.inf)
    x[3, 0, 0].fill_(math.nan)
    expected = torch.tensor([3, math.nan, math.inf, math.nan], dtype=torch.float64)
    assert_near(opsmith.nuclear_norm(x), expected)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("p", ORDERS)
@pytest.mark.parametrize(
    ("left", "right"),
    [((67, 3), (130, 3)), ((5, 300), (18, 300)), ((2, 1, 65, 2), (3, 1, 2)), ((2, 0), (3, 0))],
    ids=str,
)
def test_cdist_across_the_edges_of_tiles(p, left, right):
    for dtype in FLOATS:
        x1, x2 = normal(*left, dtype=dtype) / 8, normal(*right, dtype=dtype, seed=1) / 8
        assert_near(opsmith.cdist(x1, x2, p), distances(x1, x2, p))


@pytest.mark.parametrize("p", ORDERS)
@pytest.mark.parametrize("size", [(0, 2), (1, 2), (2, 300), (64, 2), (65, 2), (200, 3), (3, 0)])
def test_pdist_is_the_upper_triangle_of_cdist(p, size):
    for dtype in (opsmith.bfloat16, opsmith.float32, opsmith.float64):
        x = integers(*size, dtype=dtype)
        rows, columns = torch.triu_indices(size[0], size[0], 1)
        assert_near(opsmith.pdist(x, p), distances(x, x, p)[rows, columns])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_read(layout):
    x = LAYOUTS[layout](normal(2, 70, 5))
    assert_near(opsmith.cdist(x, x), distances(x, x, 2))
    assert_near(opsmith.pdist(x[1]), torch.pdist(wide(x)[1]))
    assert_near(opsmith.nuclear_norm(x), torch.linalg.matrix_norm(wide(x), "nuc"))


@pytest.mark.parametrize("compute_mode", [None, 0, 1, 2])
def test_close_points_far_from_zero_are_exactly_apart(compute_mode):
    x = opsmith.tensor([[20000.0 + i, 20000.0] for i in range(40)])
    expected = [[abs(i - j) for j in range(40)] for i in range(40)]
    assert opsmith.cdist(x, x, 2.0, compute_mode).tolist() == expected


@pytest.mark.parametrize("p", [2, 3, 200])
@pytest.mark.parametrize(
    ("dtype", "scale"),
    [(opsmith.float32, 2.0**e) for e in (-100, 100)]
    + [(opsmith.float64, 2.0**e) for e in (-900, 900)],
)
def test_distances_survive_powers_that_leave_the_range(p, dtype, scale):
    x = normal(6, 130, dtype=dtype)
    assert_near(opsmith.cdist(x * scale, x * scale, p), distances(x, x, p) * scale)


@pytest.mark.parametrize("p", ORDERS)
def test_distances_pass_on_nan_and_infinity(p):
    x2 = opsmith.zeros([3, 200])
    x2[0, 1].fill_(math.nan)
    x2[:2, 150].fill_(-math.inf)
    expected = torch.tensor([[math.nan, math.inf if p else 1, 0]], dtype=torch.float64)
    assert_near(opsmith.cdist(opsmith.zeros([1, 200]), x2, p), expected)


def test_threads_change_no_bit_of_a_distance():
    x = normal(300, 140)
    assert_threads_change_no_bit(lambda: opsmith.cdist(x, x[:100]))
    assert_threads_change_no_bit(lambda: opsmith.pdist(x, 1))


@pytest.mark.parametrize(
    ("op", "arguments", "error", "message"),
    [
        ("cross", [(2, 4), (2, 4)], ValueError, "self must have a dimension of size 3"),
        ("cross", [(2, 3), (2, 1)], ValueError, "other must have size 3 in dimension 1"),
        ("cross", [(2, 3), (4, 3)], ValueError, "cannot broadcast self [2, 3] with other [4, 3]"),
        ("cross", [(), (), 0], ValueError, "self must have size 3 in dimension 0"),
        ("nuclear_norm", [(2,)], ValueError, "self must be at least 2-d"),
        ("nuclear_norm", [(2, 2), [0, -2]], ValueError, "dim must not repeat a dimension"),
        ("nuclear_norm", [(2, 2, 2), [0, 1, 2]], ValueError, "dim must name 2 dimensions"),
        ("cdist", [(2, 3), (2, 4)], ValueError, "x2 must have 3 columns like x1"),
        ("cdist", [(2, 1, 3), (3, 1, 3)], ValueError, "batch of x1 [2] with that of x2 [3]"),
        ("cdist", [(2, 3), (2, 3), -1.0], ValueError, "p >= 0"),
        ("cdist", [(2, 3), (2, 3), 2.0, 3], ValueError, "compute_mode in (0, 1, 2)"),
        ("pdist", [(2, 3), math.nan], ValueError, "p >= 0"),
        ("pdist", [(2, 3, 4)], ValueError, "self must be 2-d"),
    ],
)
def test_bad_arguments_are_named(op, arguments, error, message):
    assert_refused(op, arguments, {}, error, message)
