"""A library built from library/ops.yaml computes what NumPy does."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opsmith

erf = np.vectorize(math.erf)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def cast(array, dtype):
    return opsmith.tensor(array).to(getattr(opsmith, dtype))


def swiglu(gate, up):
    return gate / (1 + np.exp(-gate.astype(np.float64))) * up


def gelu(x):
    return 0.5 * x * (1 + erf(x.astype(np.float64) / math.sqrt(2)))


def assert_result(result, expected, dtype="float32", tolerance=1e-5):
    assert (result.dtype.name, tuple(result.shape)) == (dtype, np.shape(expected))
    assert_allclose(result.numpy(), expected, rtol=tolerance, atol=tolerance / 10)


@pytest.mark.parametrize(
    ("dtype", "tolerance"),
    [("float64", 1e-14), ("float32", 1e-6), ("float16", 2**-11), ("bfloat16", 2**-8)],
)
def test_a_formula_broadcasts_and_rounds_once(features, dtype, tolerance):
    gate, up = cast(normal(37, 131), dtype), cast(normal(131, seed=1), dtype)
    assert_result(features.swiglu(gate, up), swiglu(gate.numpy(), up.numpy()), dtype, tolerance)


def test_out_and_in_place_forms_are_derived(features):
    gate, up, out = normal(70), normal(70, seed=1), np.zeros(140, np.float32)[::2]
    expected = features.swiglu(gate, up).numpy()
    features.swiglu(gate, up, out=out)
    features.swiglu_(gate, up)
    assert_array_equal(out, expected)
    assert_array_equal(gate, expected)


def test_ops_are_inlined_with_their_own_tests(features):
    x, gate = 3 * normal(50), normal(50, seed=1)
    scaled = 0.5 * np.maximum(x - 1, 0)
    inner = math.sqrt(2 / math.pi) * (scaled + 0.044715 * scaled**3)
    assert_result(features.gated(x, scale=0.5), gelu(scaled))
    estimate = features.gated(x, approximate="tanh", scale=0.5)
    assert_result(estimate, 0.5 * scaled * (1 + np.tanh(inner)))
    assert_result(features.gated(x, gate, scale=0.5), swiglu(gate, scaled))
    with pytest.raises(
        ValueError, match=r'gated: expected approximate in .*, but approximate is "x"'
    ):
        features.gated(x, approximate="x")


def test_comparisons_give_bool_and_conditions_do_not_promote(features):
    x, keep = np.arange(-5, 15, dtype=np.int8), np.arange(20) % 3 == 0
    assert_result(features.between(x, 0, 7.5, keep), (x >= 0) & (x < 7.5) & ~keep, "bool")
    with pytest.raises(TypeError, match="between: keep must be bool"):
        features.between(x, 0, 1, x)


def test_integers_can_be_compared_with_a_float_argument(features):
    x = 2**24 + np.arange(4, dtype=np.int32)
    assert_result(features.above(x, 2**23 + 0.75), [False, False, True, True], "bool")


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "float32"])
def test_division_rounds_down(features, dtype):
    a, b = np.arange(-20, 20).astype(dtype), np.tile([3, -7], 20).astype(dtype)
    assert_result(features.quotient(a, b), a // b + a % 3, dtype)


def test_integer_division_by_zero_fails_only_where_it_is_used(features):
    a, b, out = np.array([7, 8, 9]), np.array([2, 0, -4]), np.full(3, 5)
    with pytest.raises(ValueError, match=r"quotient: .*division by zero"):
        features.quotient(a, b, out=out)
    assert_array_equal(out, 5)
    assert_result(features.quotient(a, b, True), [3, -1, -3], "int64")


def test_logic_is_bitwise_in_an_op_of_integers(features):
    a, b = np.arange(-50, 50, dtype=np.int16), np.arange(100, dtype=np.uint8)
    assert_result(features.bits(a, b), (a & b) | (~a ^ 5), "int16")


def test_bits_and_truth_mix_in_one_formula(features):
    x, skip = np.arange(1, 7, dtype=np.int32), np.array([0, 0, 1, 1, 0, 0], bool)
    assert_result(features.keep_odd(x, skip), [1, 0, 0, 0, 5, 0], "int32")
    with pytest.raises(TypeError, match="keep_odd: the formula works on bits"):
        features.keep_odd(x.astype(np.float32), skip)
    with pytest.raises(ValueError, match=r"bits: expected integers in a, .* but it is bool"):
        features.bits(skip, x)


def test_a_formula_may_have_only_conditions(features):
    a, b = np.array([True, False, False, False]), np.array([False, False, True, False])
    assert_result(features.neither(a, b), ~(a | b), "bool")
    assert_result(features.additive_mask(a), np.where(a, 0, -np.inf))
    assert_result(features.count_false(a), 3, "int64")


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "int8"])
def test_what_is_only_compared_is_exact_and_leaves_the_dtype_alone(features, dtype):
    x, ids, pad = cast(np.float32([2, 2, 2, 0]), dtype), 2**24 + np.arange(4), 2**24 + 1
    assert_result(features.unpadded(x, ids, pad, n=pad), [2, 2, 2, pad % 7], dtype)
    assert_result(features.unpadded(x, ids, pad), [2, 0, 2, 0], dtype)
    assert_result(features.unpadded(x, ids / 4, pad / 4, np.ones(4)), [2, 0, 2, 0], dtype)
    with pytest.raises(ValueError, match="weight >= 0"):
        features.unpadded(x, ids, pad, -np.ones(4))


def test_a_reduction_argument_reduces_in_the_same_op(features):
    p, q = np.abs(normal(9, 33)), np.abs(normal(9, 33, seed=1))
    each = np.log(p.astype(np.float64) / (q + 0.5))
    for reduction, expected in enumerate((each, each.mean(), each.sum())):
        assert_result(features.log_ratio(p, q, 0.5, reduction), expected)


def test_requirements_are_checked_on_settings_and_on_elements(features):
    ones = np.ones(100, np.float32)
    with pytest.raises(ValueError, match=r"log_ratio: expected eps >= 0, but eps is -1"):
        features.log_ratio(ones, ones, -1.0)
    with pytest.raises(ValueError, match=r"log_ratio: .*q \+ eps > 0"):
        features.log_ratio(ones, np.arange(100, dtype=np.float32)[::-1])


def test_a_formula_reads_sizes_and_keeps_to_its_dtypes(features):
    x = normal(2, 5)
    assert_result(features.unsafe(x), x * 5 + np.pi)
    with pytest.raises(TypeError, match=r"unsafe: .*float32.*float64"):
        features.unsafe(x.astype(np.float64))


@pytest.mark.parametrize("dim", [None, 0, -1, (0, 2)])
@pytest.mark.parametrize("keepdim", [False, True])
def test_a_reduction_covers_its_dims(features, dim, keepdim):
    x = normal(5, 6, 70)
    expected = np.sqrt(np.mean(x.astype(np.float64) ** 2, dim, keepdims=keepdim))
    assert_result(features.rms(x, dim, keepdim), expected)
    assert_result(features.rms(x, dim, keepdim, dtype=opsmith.float64), expected, "float64", 1e-14)


def test_several_totals_come_from_one_pass(features):
    x, weight = normal(4, 300), np.abs(normal(300, seed=1))
    assert_result(features.weighted_mean(x, weight), np.average(x.astype(float), -1, weight))
    counts = np.arange(24, dtype=np.int16).reshape(4, 6) ** 2
    spread = features.spread(opsmith.tensor(counts).rename("N", "C"), "C")
    assert_result(spread, np.ptp(counts, 1), "int16")
    assert tuple(spread.names) == ("N",)


def test_a_reduction_s_dtype_follows_from_its_formula(features):
    x = normal(3, 40)
    assert_result(features.count_above(x, 0.5), (x > 0.5).sum(), "int64")
    assert_result(features.product(np.full(5, 100, np.int8)), 10**10, "int64", 0)
    assert_result(features.count_above(cast(np.ones(3001), "bfloat16"), 0.5), 3001, "int64", 0)
    x[1, 17] = np.nan
    assert_result(features.any_nan(x, 1), [False, True, False], "bool")
    assert_result(features.any_nan(x[:, :0]), False, "bool")


def test_a_composite_calls_ops(features):
    x, w1, w2, bias = normal(3, 8), normal(16, 8, seed=1), normal(4, 16, seed=2), normal(16, seed=3)
    assert_result(features.mlp(x, w1, w2, bias), gelu(x @ w1.T + bias) @ w2.T, tolerance=1e-4)
    assert_result(features.exp(x), 2 - np.exp(x))
    half = x / 2
    features.halve_(x)
    assert_array_equal(x, half)


def test_a_composite_has_lets_operators_and_several_results(features):
    q, k = normal(2, 3, 4), normal(5, 4, seed=1)
    scores = q.reshape(6, 4).astype(np.float64) @ k.T / 2
    weights, negated = features.attend(q, k)
    assert_result(weights, (np.exp(scores) / np.exp(scores).sum(1, keepdims=True)).reshape(2, 3, 5))
    assert_result(negated, -scores)
    assert_result(features.attend(q, k, 3.0)[1], -6 * scores)
    with pytest.raises(
        ValueError, match=r"attend: .*q.shape is \[2, 3, 4\] and k.shape is \[4, 5\]"
    ):
        features.attend(q, k.T)


def test_a_composite_works_on_lists(features):
    a, b = normal(2, 2), normal(3, 2, seed=1)
    assert_result(features.rest([a, b, a]), np.concatenate([b, a]).ravel())
    assert_result(features.rest([a], [1, 8]), np.concatenate([a, a]).reshape(1, 8))
    assert_result(features.best(np.array([1.0, 3.0]), 9), [1, 3, 0, 2], "int64")
    with pytest.raises(IndexError, match="rest: a list of 0 has no item 0"):
        features.rest([])


def test_a_kernel_gets_outputs_and_inputs_that_nothing_else_writes(features):
    x = np.arange(4, dtype=np.float32)
    up, down = features.shift(x, x[:2], 10)
    assert_result(up, [10, 11, 12, 13])
    assert_result(down, [-10, -9, -8, -7])
    assert_array_equal(x, [1, 2, 2, 3])
    with pytest.raises(ValueError, match="shift: x must have 1 dimension, but has 2"):
        features.shift(x.reshape(2, 2), x)


def test_a_stated_shape_serves_as_the_rule(features):
    assert_result(features.iota(3), np.arange(6))
    assert tuple(features.iota(2**40, device="meta").shape) == (2**41,)
    with pytest.raises(ValueError, match=r"iota: .* does not fit in 64 bits"):
        features.iota(2**62)


def test_an_any_function_returns_views(features):
    x = np.arange(5.0)
    low, high = features.halves(x)
    x += 1
    assert (low.tolist(), high.tolist()) == ([1, 2], [3, 4, 5])


def test_users_text_and_awkward_names_come_through(features):
    x = normal(2, 2)
    assert tuple(features.awkward(x)) == (True, 1, -1.0)
    assert tuple(features.awkward(new=x, call="", M=[0, -4], errno=[2.5])) == (False, 0, 2.5)
    assert '""" a docstring and <b>markup</b>, {% raw %} {{ 7 * 7 }} é' in features.awkward.__doc__


@pytest.mark.parametrize("low", ["float16", "bfloat16"])
def test_each_policy_gives_its_dtype_and_values(features, low):
    x, w = normal(4, 8), normal(8, 8, seed=1) / 4
    small, rounded = cast(x, low), cast(x, low).numpy().astype(np.float32)
    other = cast(x, "float16" if low == "bfloat16" else "bfloat16")
    by_hand = features.mlp(small, cast(w, low), cast(w, low)).numpy()
    with opsmith.autocast(getattr(opsmith, low)):
        assert_result(features.mlp(x, w, w), by_hand, low, 0)
        assert_result(features.gated(small, small), swiglu(rounded, np.maximum(rounded - 1, 0)))
        assert_result(features.swiglu(small, other), swiglu(rounded, other.numpy()))
        assert features.swiglu(small, small).dtype.name == low
        assert features.rest([small, small, x]).dtype.name == "float32"
        assert_result(features.rms(small), np.sqrt(np.mean(rounded**2)))
        assert_result(features.product(small[0]), rounded[0].prod())
        # A `none` composite's parts follow their own policies: mm goes low, softmax comes back.
        assert [each.dtype.name for each in features.attend(x, w)] == ["float32", low]
        assert features.halve_(x).dtype.name == "float32"
        with pytest.raises(RuntimeError, match=r"unsafe: .*log_ratio"):
            features.unsafe(x)


def test_opsmith_test_finds_a_call_of_every_op_and_no_fault(features, verdicts):
    found = verdicts(features, "library")
    assert [v.failure for checks in found.values() for v in checks.values() if v.failure] == []
    assert [name for name, checks in found.items() if not checks["memory"].passes] == []
