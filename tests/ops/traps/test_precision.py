"""Long sums, cancellation far from zero, and overflow on the way to a finite result."""

import pytest
import torch

from .exact import LOW_TYPES, assert_near_exact, noise, run

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch's deprecations


def labels(*shape):
    return torch.zeros(shape, dtype=torch.int64)


# Each is given x(*shape), which makes a tensor of one value, and n, the number of terms to add.
LONG_SUMS = {
    "sum": lambda x, n: [(x(n),), (x(n, 3), [0]), (x(3, n), [1])],
    "mean": lambda x, n: [(x(n),), (x(n, 3), [0])],
    "cumsum": lambda x, n: [(x(n), 0), (x(n, 3), 0)],
    "logsumexp": lambda x, n: [(x(n), [0]), (x(n, 3), [0])],
    "norm": lambda x, n: [(x(n), 1), (x(n), 2), (x(n), 3), (x(n, 3), 2, [0])],
    "frobenius_norm": lambda x, n: [(x(n, 3), [0])],
    "dist": lambda x, n: [(x(n), -x(n))],
    "cdist": lambda x, n: [(x(2, n), -x(2, n), p) for p in (1.0, 2.0)],
    "pdist": lambda x, n: [(torch.stack([x(n), -x(n)]),)],
    "renorm": lambda x, n: [(x(2, n), 2, 0, 8.0)],
    "cosine_similarity": lambda x, n: [(x(2, n), x(2, n))],
    "log_softmax": lambda x, n: [(x(n), 0), (x(n, 3), 0)],
    "softmax": lambda x, n: [(x(n), 0), (x(n, 3), 0)],
    "rms_norm": lambda x, n: [(x(2, n), [n], None, 1e-6)],
    "avg_pool1d": lambda x, n: [(x(1, 2, n), [n])],
    "avg_pool2d": lambda x, n: [(x(1, 2, n // 64, 64), [n // 64, 64])],
    "adaptive_avg_pool2d": lambda x, n: [(x(1, 2, n // 64, 64), size) for size in ([1, 1], [2, 1])],
    "mse_loss": lambda x, n: [(x(n), -x(n), reduction) for reduction in (1, 2)],
    "l1_loss": lambda x, n: [(x(n), -x(n))],
    "smooth_l1_loss": lambda x, n: [(x(n), -x(n))],
    "soft_margin_loss": lambda x, n: [(x(n), x(n).sign())],
    "hinge_embedding_loss": lambda x, n: [(x(n), x(n).sign())],
    "margin_ranking_loss": lambda x, n: [(-x(n), x(n), x(n).sign())],
    "kl_div": lambda x, n: [(x(n), x(n))],
    "poisson_nll_loss": lambda x, n: [(x(n), x(n), True, False, 1e-8, 1)],
    "binary_cross_entropy": lambda x, n: [(x(n), x(n))],
    "binary_cross_entropy_with_logits": lambda x, n: [(x(n), x(n))],
    "triplet_margin_loss": lambda x, n: [(x(2, n), -x(2, n), x(2, n) * 0)],
    "cosine_embedding_loss": lambda x, n: [(x(2, n), -x(2, n), x(2).sign())],
    "nll_loss": lambda x, n: [(x(n, 2), labels(n)), (x(n, 2), labels(n), x(2))],
    "nll_loss2d": lambda x, n: [(x(1, 2, n, 1), labels(1, n, 1), x(2))],
    "cross_entropy_loss": lambda x, n: [(x(n, 2), labels(n)), (x(2, n), labels(2))],
    "multi_margin_loss": lambda x, n: [(x(n, 2), labels(n)), (x(2, n), labels(2))],
    "multilabel_margin_loss": lambda x, n: [(x(n, 2), labels(n, 2))],
}
# Products are added in the order of BLAS, which promises nothing for millions of terms.
LONG_PRODUCTS = {
    "dot": lambda x, n: [(x(n), x(n))],
    "mv": lambda x, n: [(x(3, n), x(n)), (x(n, 3).T, x(n))],
    "mm": lambda x, n: [(x(rows, n), x(n, rows)) for rows in (1, 3, 40)],
    "bmm": lambda x, n: [(x(2, 3, n), x(2, n, 3))],
    "matmul": lambda x, n: [(x(2, 3, n), x(n, 3))],
    "linear": lambda x, n: [(x(3, n), x(2, n), x(2))],
    "addmm": lambda x, n: [(x(2), x(3, n), x(n, 2))],
    "addmv": lambda x, n: [(x(3), x(3, n), x(n))],
    "addbmm": lambda x, n: [(x(2, 2), x(n, 2, 1), x(n, 1, 2))],
    "baddbmm": lambda x, n: [(x(3), x(2, 3, n), x(2, n, 3))],
    "tensordot": lambda x, n: [(x(2, n), x(n, 2), [1], [0])],
    "bilinear": lambda x, n: [(x(2, n), x(2, 1), x(2, n, 1))],
    "conv1d": lambda x, n: [(x(1, n, 2), x(2, n, 1)), (x(1, 1, n), x(1, 1, n))],
    "conv2d": lambda x, n: [(x(1, n // 4, 3, 3), x(2, n // 4, 2, 2))],
    "conv_transpose1d": lambda x, n: [(x(1, n // 64, 64), x(n // 64, 2, 64))],
    "conv_tbc": lambda x, n: [(x(n, 1, 1), x(n, 1, 2), x(2))],
    "scaled_dot_product_attention": lambda x, n: [(x(1, 1, 2, 4), x(1, 1, n, 4), x(1, 1, n, 4))],
}


@pytest.mark.parametrize("dtype", LOW_TYPES, ids=str)
@pytest.mark.parametrize("name", LONG_SUMS | LONG_PRODUCTS)
def test_sixteen_bit_sums_keep_growing(name, dtype):
    # A 16-bit total would stop at 2048 or 256 terms.
    calls = (LONG_SUMS | LONG_PRODUCTS)[name]
    for args in calls(lambda *shape: torch.full(shape, 0.75, dtype=dtype), 8192):
        assert_near_exact(name, *args, ulps=1)


@pytest.mark.parametrize("name", LONG_SUMS)
def test_float32_sums_of_a_million_terms_do_not_drift(name):
    # One running total would be off by about 1%, which is 80,000 units in the last place.
    for args in LONG_SUMS[name](lambda *shape: torch.full(shape, 0.7), 2**20):
        assert_near_exact(name, *args, ulps=64)


def test_the_norm_of_2_to_the_24_equal_values_is_4096_times_the_value():
    x = torch.full([2**24], 0.3)
    assert run("norm", x).item() == pytest.approx(4096 * x[0].item(), rel=1e-5)


def far_from_zero(*shape):
    return 9000 + noise(*shape)


@pytest.mark.parametrize("name", ["var", "std"])
@pytest.mark.parametrize("dim", [0, 1])
def test_variance_far_from_zero(name, dim):
    assert_near_exact(name, far_from_zero(70, 300), [dim], ulps=16)


NORMALIZATIONS = {
    "layer_norm": ([50],),
    "group_norm": (2,),
    "batch_norm": (None, None, None, None, True, 0.1, 1e-5, False),
}


@pytest.mark.parametrize("name", NORMALIZATIONS)
def test_normalization_far_from_zero(name):
    # The mean is known to half of float32's spacing at 9000, which is 0.001.
    for x in (far_from_zero(3, 4, 50), far_from_zero(3, 50, 4).transpose(1, 2)):
        assert_near_exact(name, x, *NORMALIZATIONS[name], atol=1e-3)


@pytest.mark.parametrize("name", NORMALIZATIONS)
def test_a_constant_normalizes_to_zero(name):
    result = run(name, torch.full([3, 4, 50], 9000.3), *NORMALIZATIONS[name])
    assert result.abs().max() == 0


def test_softmax_and_its_relatives_far_from_zero():
    x, target = far_from_zero(6, 40), torch.arange(6)
    for dim in (0, 1):
        assert_near_exact("softmax", x, dim, ulps=8)
        assert_near_exact("log_softmax", x, dim, atol=1e-6)
        assert_near_exact("logsumexp", x, [dim])
    assert_near_exact("cross_entropy_loss", x, target, None, 0, atol=1e-6)


@pytest.mark.parametrize("count", [5, 60])  # PyTorch turns to a matrix product above 25
def test_distances_between_close_points_far_from_zero(count):
    steps = torch.arange(count, dtype=torch.float32)
    points = torch.stack([30000 + 3 * steps, 30000 - 4 * steps], 1)
    apart = 5 * (steps[:, None] - steps).abs()
    torch.testing.assert_close(run("cdist", points, points), apart)
    torch.testing.assert_close(run("pdist", points), apart[apart.triu(1) > 0])
    assert run("dist", points[0], points[2]).item() == 10


@pytest.mark.parametrize(("dtype", "edge"), [(torch.float32, 89.0), (torch.float64, 710.1)])
@pytest.mark.parametrize("name", ["sinh", "cosh"])
def test_hyperbolic_functions_outlast_exp(name, dtype, edge):
    x = torch.linspace(edge - 0.25, edge + 0.35, 35, dtype=dtype)
    half = (x.double() / 2).exp()
    torch.testing.assert_close(run(name, x).double(), half / 2 * half, rtol=1e-6, atol=0)
    assert torch.equal(run(name, -x).abs(), run(name, x))


def test_no_exponential_overflows_on_the_way_to_a_finite_result():
    x = torch.tensor([-3000.0, -95.0, 0.5, 95.0, 3000.0])
    ones = torch.ones_like(x)
    for name, *rest in [
        ("sigmoid",),
        ("tanh",),
        ("silu",),
        ("gelu",),
        ("softmax", 0),
        ("log_softmax", 0),
        ("logsumexp", [0]),
        ("binary_cross_entropy_with_logits", ones / 4, None, None, 0),
    ]:
        assert_near_exact(name, x, *rest, ulps=4, atol=1e-37)
    softplus = torch.logaddexp(x.double(), torch.tensor(0.0)).float()
    torch.testing.assert_close(run("softplus", x, 1, 1e9), softplus)
    torch.testing.assert_close(run("soft_margin_loss", x, -ones, 0), softplus)


def test_float16_squares_and_sums_do_not_overflow_on_the_way():
    x = (noise(4, 6, 8).sign() * 600 + noise(4, 6, 8) * 50).half()  # 256 squared is too large
    row, other = x[0], x[1]
    for name, *args in [
        ("norm", x),
        ("frobenius_norm", x, [1, 2]),
        ("nuclear_norm", row),
        ("std", x, [2]),
        ("mean", x.abs()),
        ("dist", row, other),
        ("pdist", row),
        ("cdist", row, other),
        ("renorm", x, 2, 0, 100.0),
        ("cosine_similarity", row, other),
        ("cosine_embedding_loss", row, other, torch.ones(6).half()),
        ("triplet_margin_loss", row, other, x[2]),
        ("rms_norm", x, [8], None, 1e-6),
        ("layer_norm", x, [8]),
        ("group_norm", x, 2),
        ("batch_norm", x, *NORMALIZATIONS["batch_norm"]),
        ("scaled_dot_product_attention", x, x, x),
        ("avg_pool1d", x.abs() * 50, [8]),
        ("adaptive_avg_pool2d", x.abs() * 50, [1, 1]),
        ("lerp", row.abs() * 70, row.abs() * -70, 0.25),
    ]:
        assert_near_exact(name, *args, ulps=1, atol=1e-4)
    assert_near_exact("addcmul", row, row, other, value=1 / 64, ulps=1)
    assert_near_exact("addmm", row[:, :6], row, other.T, alpha=1 / 1024, ulps=1, atol=1e-2)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [(torch.uint8, 201), (torch.int8, -101), (torch.int16, 30001), (torch.int32, -1500001)],
)
def test_totals_of_narrow_integers_are_exact_int64(dtype, value):
    x = torch.full([3, 2], value, dtype=dtype)
    sums, products = ([f(k) for k in (1, 2, 3)] for f in (lambda k: value * k, lambda k: value**k))
    for result, expected in [
        (run("cumsum", x, 0)[:, 0], sums),
        (run("cumprod", x, 0)[:, 0], products),
        (run("sum", x, [0])[0], sums[-1]),
        (run("prod", x, 0)[0], products[-1]),
    ]:
        assert (result.dtype, result.tolist()) == (torch.int64, expected)
