"""What reaches cuBLASLt, and what happens when it refuses, as the shim's stand-in sees it."""

import ctypes
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import opsmith

from ..ops.support.exchange import to_opsmith
from ..ops.support.matrices import FLOATS, assert_rounded_once
from ..ops.support.raw_views import address_of
from .library_hooks import CublasHooks, cleared
from .test_products import laid_out, values

pytestmark = pytest.mark.shim_only

INVALID_VALUE = 7
EXECUTION_FAILED = 13
NOT_SUPPORTED = 15

USUAL_LAYOUTS = ["rows", "columns", "sliced rows", "sliced columns"]

# Plans are kept, so a test of the heuristic needs a shape that has not been seen.
NEW_DEPTHS = itertools.count(701)


@pytest.fixture
def cublas():
    with cleared(CublasHooks) as hooks:
        yield hooks


def assert_one_call(cublas, left, right, out):
    assert cublas.products == 1
    assert (cublas.last_b, cublas.last_a, cublas.last_d) == tuple(
        map(address_of, (left, right, out))
    )
    cublas.products = 0


def check_linear(depth, rows=10, columns=16):
    (x, exact_x), (w, exact_w) = values(rows, depth), values(columns, depth)
    bias, exact_bias = values(columns)
    assert_rounded_once(opsmith.linear(x, w, bias), exact_x @ exact_w.T + exact_bias)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("rows", "columns"), [(20, 30), (1, 30), (20, 1)])
def test_usual_layouts_are_not_copied(cublas, dtype, rows, columns):
    for left, right in itertools.product(USUAL_LAYOUTS, repeat=2):
        a, b = laid_out(left, rows, 70, dtype)[0], laid_out(right, 70, columns, dtype)[0]
        assert_one_call(cublas, a, b, a @ b)


def test_usual_batches_are_one_call_with_no_copy(cublas):
    a, b = values(2, 5, 70, 70)[0], values(2, 5, 70, 20)[0]
    for left, right in [
        (a, b),
        (a.transpose(2, 3), b),
        (a, b[0, 0]),
        (a[0, 0], b),
        (a[0], b[0, :1].expand([5, 70, 20])),
        (a[0, :, 1:], b[0, 0]),
    ]:
        assert_one_call(cublas, left, right, left @ right)


@pytest.mark.parametrize("activation", ["none", "relu"])
def test_a_bias_and_a_residual_go_with_the_product(cublas, activation):
    sizes = [(2, 10, 70), (16, 70), (16,), (2, 10, 16)]
    x, w, bias, residual = (values(*size, dtype=opsmith.bfloat16)[0] for size in sizes)
    assert_one_call(cublas, x, w, opsmith.linear_bias_act(x, w, bias, activation, residual))
    assert (cublas.last_bias, cublas.last_c) == (address_of(bias), address_of(residual))


def test_tf32_is_asked_for_when_it_is_allowed():
    identity = torch.eye(70, dtype=torch.float64)
    a = to_opsmith(identity.float() * (1 + 2**-15)).to("cuda")
    with opsmith.cuda.configure(allow_tf32=True):
        assert_rounded_once(a @ a, identity)


def test_tiny_products_and_integers_stay_away(cublas):
    for size, dtype in [(8, opsmith.float32), (70, opsmith.int8)]:
        a = values(size, size, dtype=dtype)[0]
        opsmith.mm(a, a)
    with opsmith.cuda.configure(libraries=False):
        check_linear(70)
    assert cublas.products == 0


def test_the_heuristic_is_asked_once_for_each_shape_and_alignment(cublas):
    depth = next(NEW_DEPTHS)
    a, b = values(10, depth + 1)[0], values(depth, 16)[0]
    for first, asked in [(0, 1), (0, 1), (1, 2), (0, 2), (1, 2)]:
        opsmith.mm(a[:, first : first + depth], b)
        assert cublas.heuristics == asked


@pytest.mark.parametrize(
    ("hook", "value", "products"),
    [
        ("finds_nothing", 1, 0),
        ("finds_nothing_with_bias", 1, 1),
        ("heuristic_status", NOT_SUPPORTED, 0),
        ("product_status", NOT_SUPPORTED, 0),
    ],
)
def test_a_refusal_falls_back(cublas, hook, value, products):
    setattr(cublas, hook, value)
    check_linear(next(NEW_DEPTHS))
    assert (cublas.heuristics, cublas.products) == (2, products)


def test_only_a_product_with_a_vector_may_be_called_invalid(cublas):
    cublas.heuristic_status = INVALID_VALUE
    check_linear(next(NEW_DEPTHS), rows=1)
    check_linear(next(NEW_DEPTHS), columns=1)
    with pytest.raises(RuntimeError, match="CUBLAS_STATUS_INVALID_VALUE"):
        check_linear(next(NEW_DEPTHS))


@pytest.mark.parametrize(
    ("hook", "call"),
    [("heuristic_status", "cublasLtMatmulAlgoGetHeuristic"), ("product_status", "cublasLtMatmul")],
)
def test_a_failure_is_named_and_not_remembered(cublas, hook, call):
    depth = next(NEW_DEPTHS)
    setattr(cublas, hook, EXECUTION_FAILED)
    with pytest.raises(
        RuntimeError, match=f"linear: {call} failed: CUBLAS_STATUS_EXECUTION_FAILED"
    ):
        check_linear(depth)
    setattr(cublas, hook, 0)
    check_linear(depth)
    assert cublas.products == 1


@pytest.mark.parametrize("mistake", ["swaps_leading_dimensions", "swaps_transforms"])
def test_a_planted_mistake_breaks_a_rule_or_the_answer(cublas, mistake):
    setattr(cublas, mistake, 1)
    a, b = values(70, 20)[0].transpose(0, 1), values(70, 30)[0]
    with pytest.raises(RuntimeError, match="CUBLAS_STATUS_INVALID_VALUE"):
        opsmith.mm(a, b)

    # Square matrices with room to spare break no rule.
    a, exact_a = laid_out("sliced rows", 70, 70, opsmith.float32)
    b, exact_b = laid_out("sliced columns", 70, 70, opsmith.float32)
    with pytest.raises(AssertionError, match="not equal"):
        assert_rounded_once(a @ b, exact_a @ exact_b)


def test_each_device_has_its_own_handle():
    a, exact = values(70, 70)
    for device in ("cuda:0", "cuda:1", "cuda:0"):
        moved = a.to("cpu").to(device)
        assert_rounded_once(moved @ moved, exact @ exact)


@pytest.mark.usefixtures("cached")  # without the cache, a free would give the thread its context
def test_a_product_may_be_the_first_thing_that_a_thread_does():
    a, exact = values(70, 70)
    with ThreadPoolExecutor(1) as pool:
        assert_rounded_once(pool.submit(opsmith.mm, a, a).result(), exact @ exact)


def test_a_thread_that_ends_leaves_its_handle_to_the_next(cublas):
    for _ in range(8):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(check_linear, 70).result()
    assert cublas.products == 8
    assert cublas.handles < 8  # a thread may still be ending when the next one starts


def test_a_product_in_a_thread_local_destructor_loses_no_handle(cublas):
    libc = ctypes.CDLL(None)
    callback = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
    destructor = callback(lambda _: check_linear(70))

    @callback
    def work(_):
        # Registered first, it runs after the destructors of whatever the product sets up.
        libc.__cxa_thread_atexit_impl(destructor, None, libc.malloc)
        check_linear(70)

    # Python's own join would not wait for the destructors.
    for _ in range(4):
        thread = ctypes.c_ulong()
        assert libc.pthread_create(ctypes.byref(thread), None, work, None) == 0
        assert libc.pthread_join(thread, None) == 0
    assert cublas.products == 8
    assert cublas.handles <= 1
