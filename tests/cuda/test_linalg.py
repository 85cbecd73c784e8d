"""Distances and nuclear norms on cuda, at sizes that reach each kernel."""

import math

import pytest
import torch

import opsmith

from ..ops.support.exchange import to_opsmith
from ..ops.support.matrices import FLOATS, assert_near, normal, wide
from ..ops.test_linalg import ORDERS, distances
from .library_hooks import CusolverHooks, cleared

EXECUTION_FAILED = 6

SMALL, LARGE = (9, 6), (61, 100)  # for shared memory, and for cuSOLVER


@pytest.fixture
def cusolver():
    with cleared(CusolverHooks) as hooks:
        yield hooks


def on_cuda(*sizes, **options):
    return normal(*sizes, **options).to("cuda")


def check_nuclear_norm(x):
    assert_near(opsmith.nuclear_norm(x), torch.linalg.matrix_norm(wide(x), "nuc"))


@pytest.mark.parametrize("p", ORDERS)
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((66, 3), (70, 3)),  # the edges of tiles
        ((2, 1, 9, 150), (2, 10, 150)),  # tiles of more than one run
        ((2, 3, 5), (50, 5)),  # a thread for each pair
        ((3, 100), (7, 100)),  # part of a warp
        ((2, 2100), (2, 2100)),  # a block
    ],
    ids=str,
)
def test_cdist_by_each_kernel(p, left, right):
    for dtype in (opsmith.bfloat16, opsmith.float32, opsmith.float64):
        x1, x2 = on_cuda(*left, dtype=dtype), on_cuda(*right, dtype=dtype, seed=1)
        assert_near(opsmith.cdist(x1, x2, p), distances(x1, x2, p))


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("size", [(130, 3), (9, 40), (8, 40), (3, 2100)])
def test_pdist_by_each_kernel_with_points_in_columns(p, size):
    x = on_cuda(*reversed(size)).transpose(0, 1)
    assert_near(opsmith.pdist(x, p), torch.pdist(wide(x), p))


@pytest.mark.parametrize("p", [2, 3, math.inf])
@pytest.mark.parametrize("points", [5, 10])
def test_each_kernel_settles_sums_that_leave_the_range(p, points):
    scales = torch.tensor([2.0**100, 2.0**-100, 1.0] * 4, dtype=torch.float64)[:points, None]
    exact = wide(normal(points, 40)) * scales
    exact[2, 7] = math.nan
    x = to_opsmith(exact.float()).to("cuda")
    expected = torch.linalg.vector_norm(exact[:, None] - exact, p, -1)
    assert_near(opsmith.cdist(x, x, p), expected)


@pytest.mark.parametrize("points", [5, 10])
def test_a_p_beyond_float32_gives_the_largest_difference(points):
    x = on_cuda(points, 4)
    assert_near(opsmith.cdist(x, x, 1e39), distances(x, x, math.inf))


def test_a_long_distance_in_a_tile_does_not_drift():
    x = torch.full([9, 2**14], 0.7)
    x1, x2 = (to_opsmith(points).to("cuda") for points in (x, -x))
    assert_near(opsmith.cdist(x1, x2, 1), distances(x1, x2, 1))


@pytest.mark.parametrize(
    "size", [(1, 1), (1, 300), (5, 2, 2), (7, 5), (20, 21), (3, 2000), (2, 100, 61), (2, 3001)]
)
def test_nuclear_norm_by_each_method(size):
    for dtype in FLOATS[1::2]:
        check_nuclear_norm(on_cuda(*size, dtype=dtype))


def test_nuclear_norm_with_the_most_vectors_that_shared_memory_holds():
    x = torch.eye(77, dtype=torch.float64) + torch.eye(77).flip(0) / 2
    check_nuclear_norm(to_opsmith(x).to("cuda"))


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_nuclear_norm_of_special_matrices(size):
    rank_one = torch.outer(*(wide(normal(n, dtype=opsmith.float64)) for n in size))
    norm = torch.linalg.matrix_norm(rank_one).item()
    scales = [1, 0, 1e-300, 1e300, math.inf, math.nan]
    x = torch.stack([*(rank_one * scale for scale in scales), torch.ones_like(rank_one)])
    expected = [*(norm * scale for scale in scales), math.sqrt(math.prod(size))]
    result = opsmith.nuclear_norm(to_opsmith(x).to("cuda"))
    assert_near(result, torch.tensor(expected, dtype=torch.float64))


@pytest.mark.shim_only
def test_only_large_matrices_go_to_cusolver(cusolver):
    for size, decompositions in [(SMALL, 0), (LARGE, 2)]:
        opsmith.nuclear_norm(on_cuda(2, *size))
        assert cusolver.decompositions == decompositions


@pytest.mark.shim_only
def test_a_failure_to_converge_is_a_fault(cusolver):
    cusolver.unconverged = 3
    with pytest.raises(RuntimeError, match=r"nuclear_norm.*of matrix 0 did not converge"):
        opsmith.nuclear_norm(on_cuda(*LARGE)).to("cpu")
    cusolver.unconverged = 0
    check_nuclear_norm(on_cuda(*LARGE))


@pytest.mark.shim_only
def test_a_failure_of_cusolver_is_named(cusolver):
    cusolver.status = EXECUTION_FAILED
    with pytest.raises(RuntimeError, match="Dgesvd failed: CUSOLVER_STATUS_EXECUTION_FAILED"):
        opsmith.nuclear_norm(on_cuda(*LARGE))


def test_a_graph_captures_only_the_nuclear_norms_of_small_matrices():
    small, large = on_cuda(*SMALL), on_cuda(*LARGE)
    graph = opsmith.cuda.Graph()
    result = graph.capture(opsmith.nuclear_norm, small)
    graph.replay()
    assert_near(result, torch.linalg.matrix_norm(wide(small), "nuc"))
    with pytest.raises(RuntimeError, match="6100 elements, since cuSOLVER waits for the device"):
        opsmith.cuda.Graph().capture(opsmith.nuclear_norm, large)
    with opsmith.cuda.stream(opsmith.cuda.Stream()):
        check_nuclear_norm(on_cuda(*LARGE))
