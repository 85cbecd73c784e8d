"""NaN and infinity: where they must show in a result, and where they must not."""

from math import inf, nan

import pytest
import torch

from .exact import LOW_TYPES, run, small_integers

FLOATS = (*LOW_TYPES, torch.float32, torch.float64)
each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)


def assert_equal(actual, expected):
    expected = torch.as_tensor(expected, dtype=actual.dtype)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def both_ways(rows):
    """The rows along the last dimension, and then down the first."""
    return [(rows, 1), (rows.T.contiguous(), 0)]


@each_float
@pytest.mark.parametrize("length", [2, 7, 8, 9, 63, 64, 65, 4099])
def test_a_masked_row_is_nan_and_one_open_place_takes_all(dtype, length):
    rows = torch.full([2, length], -inf, dtype=dtype)
    rows[1, length // 2] = -20000
    shares = rows.isfinite().double()
    shares[0] = nan
    for x, dim in both_ways(rows):
        assert_equal(run("softmax", x, dim).movedim(dim, 1), shares)
        assert_equal(run("log_softmax", x, dim).movedim(dim, 1), shares.log())
        assert_equal(run("logsumexp", x, [dim]), rows.amax(1))


@each_float
def test_attention_ignores_keys_that_are_masked_before_the_first_open_one(dtype):
    query, key, value = (small_integers(1, 2, n, 8).to(dtype) for n in (3, 700, 700))
    is_open = torch.arange(700).expand(3, -1) == 699
    for mask in (is_open, is_open.to(dtype).log()):
        result = run("scaled_dot_product_attention", query, key, value, mask)
        assert_equal(result, value[:, :, 699:].expand(-1, -1, 3, -1))


@each_float
@pytest.mark.parametrize(("name", "worst"), [("max", -inf), ("min", inf)])
def test_the_first_nan_is_the_extreme(dtype, name, worst):
    rows = small_integers(4, 203).to(dtype)
    rows[0], rows[3] = nan, worst
    rows[1, 5], rows[1, [90, 150]], rows[2, 202] = -worst, nan, nan
    values, places = [nan, nan, nan, worst], [0, 90, 202, 0]
    for x, dim in both_ways(rows):
        assert_equal(run(f"a{name}", x, [dim]), values)
        assert_equal(run(f"arg{name}", x, dim), places)
        for result, expected in zip(run(name, x, dim), (values, places), strict=True):
            assert_equal(result, expected)
    assert_equal(run(name, rows[1:]), nan)
    assert_equal(run(f"arg{name}", rows[1:]), 90)


@each_float
def test_nan_sorts_above_infinity_whatever_its_sign(dtype):
    x = torch.tensor([1, -nan, inf, -inf, nan, 0], dtype=dtype)
    assert_equal(run("sort", x)[1], [3, 5, 0, 2, 1, 4])
    assert_equal(run("sort", x, 0, True)[1], [1, 4, 2, 0, 5, 3])
    assert_equal(run("topk", x, 3)[0], [nan, nan, inf])
    assert_equal(run("topk", x, 5, 0, False)[0], [-inf, 0, 1, inf, nan])


@each_float
def test_choosing_the_larger_or_smaller_keeps_a_nan(dtype):
    x, one = torch.full([37], nan, dtype=dtype), torch.ones(37, dtype=dtype)
    for name, *args in [
        *(
            (name, *pair)
            for name in ("maximum", "minimum", "clamp")
            for pair in ((x, one), (one, x))
        ),
        ("clamp", x, -1, 1),
        ("clamp", one, None, nan),
        ("relu", x),
        ("prelu", x, one[:1]),
        ("margin_ranking_loss", x, one, one),
        ("hinge_embedding_loss", x, -one),
        ("norm", torch.cat([one, x, one]), inf),
        ("cdist", torch.cat([one, x, one])[None], one.repeat(1, 3), inf),
    ]:
        assert run(name, *args).isnan().all(), name


@each_float
def test_max_pooling_keeps_nan_and_minus_infinity(dtype):
    # Window k of the first six has a NaN in its k-th place, and the last is all -inf.
    windows = small_integers(2, 21, 7, 6).to(dtype)
    windows[:, :, :6][..., torch.eye(6, dtype=torch.bool)] = nan
    windows[:, :, 6] = -inf
    expected = torch.tensor([nan] * 6 + [-inf]).expand(2, 21, 7)
    assert_equal(run("max_pool1d", windows.flatten(2), [6]), expected)
    image = windows.view(2, 21, 14, 3)
    for x in (image, image.contiguous(memory_format=torch.channels_last)):
        assert_equal(run("max_pool2d", x, [2, 3]).squeeze(3), expected)


def products(size, dtype):
    """For each op that adds a product: its factors, and their product."""
    a, b = small_integers(2, size, 5).to(dtype), small_integers(2, 5, size).to(dtype)
    return {
        "addmm": (a[0], b[0], a[0] @ b[0]),
        "addmv": (a[0], b[0, :, 0], a[0] @ b[0, :, 0]),
        "addr": (a[0, :, 0], b[0, 0], a[0, :, 0].outer(b[0, 0])),
        "addbmm": (a, b, (a @ b).sum(0)),
        "baddbmm": (a, b, a @ b),
    }


@each_float
@pytest.mark.parametrize("size", [1, 3, 50])
def test_a_term_that_is_scaled_by_zero_is_never_read(dtype, size):
    for name, (left, right, product) in products(size, dtype).items():
        for addend in (torch.full_like(product, nan), torch.tensor([inf], dtype=dtype)):
            assert_equal(run(name, addend, left, right, beta=0, alpha=2), 2 * product)
        if name != "addr":  # which is pointwise, in PyTorch too
            assert_equal(run(name, product, left * nan, right, beta=2, alpha=0), 2 * product)


@pytest.mark.parametrize("ignored", [-100, -1, 1, 1000])
@pytest.mark.parametrize("name", ["nll_loss", "nll_loss2d", "cross_entropy_loss"])
def test_ignored_targets_count_for_nothing_whatever_their_scores(name, ignored):
    shares = torch.tensor([[0.5, 0.25, 0.25], [nan] * 3, [0.125, 0.75, 0.125], [0.0] * 3])
    scores, target = shares.log(), torch.tensor([0, ignored, 2, ignored])
    weight = torch.tensor([3.0, 50.0, 5.0])
    if name == "nll_loss2d":
        scores, target = scores.T.reshape(1, 3, 2, 2), target.view(1, 2, 2)
    losses = torch.tensor([3 * 1.0, 0, 5 * 3.0, 0]) * torch.tensor(2.0).log()
    for reduction, expected in enumerate(
        [losses.view(target.shape), losses.sum() / 8, losses.sum()]
    ):
        torch.testing.assert_close(run(name, scores, target, weight, reduction, ignored), expected)
