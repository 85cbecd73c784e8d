"""The scatters, one_hot, slice_scatter and reverse_sequence: each method, and bad input."""

import math
import re

import numpy as np
import pytest
import torch

import opsmith

from .support.thread_counts import on_each_thread_count

FOLDS = {
    "sum": np.add,
    "mean": np.add,
    "prod": np.multiply,
    "amax": np.maximum,
    "amin": np.minimum,
}
# The sizes of self, the dimension, those of the index, and those to which it is expanded.
METHODS = {
    "one long line": ((300,), 0, (5000,), None),
    "packed lines": ((130, 70), 1, (130, 301), None),
    "lines of few terms": ((2100, 5), 1, (2100, 2), None),
    "strips": ((1500, 70), 0, (600, 70), None),
    "some of the lines": ((5, 20, 40), 1, (3, 33, 37), None),
    "shared by packed lines": ((40, 30), 1, (1, 90), (40, 90)),
    "narrow rows": ((50, 3), 0, (700, 1), (700, 3)),
    "rows": ((90, 37), 0, (1500, 1), (1500, 37)),
    "wide rows": ((7, 1100), 0, (50, 1), (50, 1100)),
    "few rows among many": ((3000, 16), 0, (40, 1), (40, 16)),
    "rows of each matrix": ((6, 30, 20), 1, (6, 300, 1), (6, 300, 19)),
    "rows of all matrices": ((4, 30, 20), 1, (1, 99, 1), (4, 99, 20)),
    "sparse lines": ((9, 2000), 1, (9, 100), None),
    "sparse strips": ((900, 21), 0, (40, 20), None),
}
each_method = pytest.mark.parametrize("method", METHODS)


def operands(method, dtype, index_dtype="int64"):
    """Some places get many terms and some none. Floats are near 1, so products stay finite."""
    sizes, dim, distinct, expanded = METHODS[method]
    random = np.random.default_rng(0)

    def values(shape):
        if np.issubdtype(dtype, np.integer):
            return random.integers(-99, 99, shape).astype(dtype)
        return (random.uniform(0.8, 1.2, shape) * random.choice([-1, 1], shape)).astype(dtype)

    places = random.integers(0, sizes[dim], distinct[dim] // 2 + 1)
    index = np.broadcast_to(
        random.choice([*places, sizes[dim] - 1], distinct).astype(index_dtype), expanded or distinct
    )
    return values(sizes), dim, index, values(index.shape)


def places_of(dim, index):
    places = list(np.indices(index.shape))
    places[dim] = index
    return tuple(places)


def reduced(x, dim, index, src, reduce, include_self):
    """By definition: in 64 bits, in order, and rounded once."""
    is_float = x.dtype.kind == "f"
    places, totals = places_of(dim, index), x.astype("float64" if is_float else "int64")
    if not include_self:
        totals[places] = {"prod": 1, "amax": -999, "amin": 999}.get(reduce, 0)
    FOLDS[reduce].at(totals, places, src.astype(totals.dtype))
    if reduce == "mean":
        counts = np.full(x.shape, int(include_self))
        np.add.at(counts, places, 1)
        totals = (np.divide if is_float else np.floor_divide)(totals, counts.clip(1))
    return totals.astype(x.dtype)


def assigned(x, dim, index, src):
    result, places = x.copy(), places_of(dim, index)
    for position in range(index.shape[dim]):
        result[tuple(p.take([position], dim) for p in places)] = src.take([position], dim)
    return result


def assert_equal(result, expected):
    np.testing.assert_array_equal(result.numpy(), expected, strict=True)


@each_method
@pytest.mark.parametrize("reduce", FOLDS)
def test_reductions_give_the_bits_of_their_definition_on_any_threads(method, reduce):
    for dtype, index_dtype, include_self in [
        ("float32", "int64", True),
        ("float16", "int32", False),
        ("float64", "int64", False),
        ("int16", "int64", True),
        ("int64", "int32", False),
    ]:
        x, *rest = operands(method, dtype, index_dtype)
        expected = reduced(x, *rest, reduce, include_self)

        def run(x=x, rest=rest, include_self=include_self):
            return opsmith.scatter_reduce(x, *rest, reduce, include_self=include_self)

        for result in on_each_thread_count(run):
            assert_equal(result, expected)
        opsmith.scatter_reduce_(x, *rest, reduce, include_self=include_self)
        np.testing.assert_array_equal(x, expected)


@each_method
@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64"])
def test_the_last_of_equal_indices_wins(method, dtype):
    x, dim, index, src = operands(method, dtype)
    expected = assigned(x, dim, index, src)
    for result in on_each_thread_count(opsmith.scatter, x, dim, index, src):
        assert_equal(result, expected)
    opsmith.scatter_(x, dim, index, 7)
    np.testing.assert_array_equal(x, assigned(expected, dim, index, np.full_like(src, 7)))


@each_method
def test_other_layouts_give_the_same_bits_and_self_keeps_its_own(method):
    x, dim, index, src = operands(method, "float32")
    expected = reduced(x, dim, index, src, "sum", True)
    backwards = np.flip(np.flip(src).copy())
    assert_equal(opsmith.scatter_add(x, dim, index, backwards), expected)
    result = opsmith.scatter_add(np.asfortranarray(x), dim, index, src)
    assert_equal(result, expected)
    assert result.numpy().flags.f_contiguous


@pytest.mark.parametrize("width", [1, 16])
@pytest.mark.parametrize("reduce", ["amax", "amin"])
def test_an_extreme_keeps_a_nan_wherever_it_comes(reduce, width):
    src = np.where(np.eye(6, dtype=bool), np.float32("nan"), 1).reshape(36, 1).repeat(width, 1)
    index = np.broadcast_to(np.arange(36)[:, None] // 6, src.shape)
    result = opsmith.scatter_reduce(np.zeros((6, width), "float32"), 0, index, src, reduce)
    assert np.isnan(result.numpy()).all()


def test_a_mean_survives_a_sum_that_overflows_the_dtype():
    for value in (np.float16(60000), np.int8(100)):
        x, src = np.full(1, value), np.full(3, value)
        assert_equal(opsmith.scatter_reduce(x, 0, np.zeros(3, int), src, "mean"), x)


def test_in_place_reads_a_src_or_an_index_that_is_self_before_it_writes():
    x = np.array([1, 2, 3, 0])
    opsmith.scatter_add_(x, 0, x, x)
    assert x.tolist() == [1, 3, 5, 3]


@pytest.mark.cpu_only
def test_in_place_touches_only_the_places_that_have_terms():
    x = np.zeros(99, "float32")
    x.view("uint32")[:] = 0x7F800001  # a signalling NaN, which a trip through float64 would change
    with opsmith.observe() as calls:
        opsmith.scatter_add_(x, 0, np.array([0]), np.ones(1, "float32"))
    assert [call.schema.name for call in calls] == ["scatter_add"]  # and no copy_
    assert (x.view("uint32")[1:] == 0x7F800001).all()


SCATTERS = {
    "scatter": lambda src: ((src,), {}),
    "scatter value": lambda src: ((2,), {}),
    "scatter reduce": lambda src: ((src,), {"reduce": "add"}),
    "scatter value_reduce": lambda src: ((2,), {"reduce": "multiply"}),
    "scatter_add": lambda src: ((src,), {}),
    "scatter_reduce": lambda src: ((src, "mean"), {}),
}


@pytest.mark.parametrize("overload", SCATTERS)
@pytest.mark.parametrize("bad", [-1, 4, 2**40])
def test_a_bad_index_is_an_error_that_leaves_self_as_it_was(overload, bad):
    name = overload.split()[0]
    x, index = np.ones((4, 20), "float32"), np.zeros((50, 20), int)
    index[-1, -1] = bad
    args, options = SCATTERS[overload](np.full(index.shape, 3, "float32"))
    message = f"index must hold values from 0 to 3 for dim 0 of sizes [4, 20], but holds {bad}"
    for form in (name, f"{name}_"):
        with pytest.raises(IndexError, match=f"^{name}_?: {re.escape(message)}$"):
            getattr(opsmith, form)(x, 0, index, *args, **options)
    assert (x == 1).all()


@each_method
def test_each_method_finds_a_bad_index_before_it_writes_to_out(method):
    x, dim, index, src = operands(method, "float32")
    distinct = index[tuple(map(slice, METHODS[method][2]))].copy()
    distinct.flat[distinct.size // 2] = x.shape[dim]
    arguments = (x, dim, np.broadcast_to(distinct, index.shape), src)
    untouched = x.copy()  # on a device it gets a copy of self
    for out in (None, untouched):
        with pytest.raises(IndexError, match=f"but holds {x.shape[dim]}$"):
            opsmith.scatter_add(*arguments, out=out)
    np.testing.assert_array_equal(untouched, x)


X, INDEX = np.ones((2, 3), "float32"), np.zeros((2, 3), int)
MISTAKES = [
    ("scatter", (X, 0, INDEX, X[:1]), "index must be no larger than src [1, 3], but has sizes"),
    ("scatter", (X[:1], 1, INDEX, X), "index must be no larger than self [1, 3] outside dim 1"),
    ("scatter", (X, 0, INDEX, X[0]), "index must have as many dimensions as src [3]"),
    ("scatter", (X, 0, X, X), "index must be int32 or int64, but is float32"),
    ("scatter", (INDEX.astype("int8"), 0, INDEX, 300), "value must be in the range of int8"),
    ("scatter_add", (X, 0, INDEX, INDEX), "src must be float32 like self, but is int64"),
    ("scatter_add", (X[:0], 0, INDEX, X), "index must be empty, as dim 0 of sizes [0, 3] is"),
    ("scatter_reduce", (X, 0, INDEX, X, "add"), '"amax", "amin"), but reduce is'),
    ("scatter_reduce", (X > 0, 0, INDEX, X > 0, "mean"), "but is bool"),
    ("slice_scatter", (X, X, 1, 1), "src must have sizes [2, 2] like the slice, but has [2, 3]"),
    ("slice_scatter", (X, X, 0, 0, 2, 0), "step must be positive, but is 0"),
    ("one_hot", (np.array([1, 3]), 3), "must hold classes below num_classes 3, but holds 3"),
    ("one_hot", (np.array([2, -1]),), "self must hold no negative class, but holds -1"),
    ("one_hot", (INDEX, 0), "but num_classes is 0"),
    ("one_hot", (INDEX[:0],), "num_classes must be given for an empty self"),
    ("reverse_sequence", (X, np.array([0, 3, 1])), "0 to the 2 steps of time_dim, but holds 3"),
    ("reverse_sequence", (X, np.array([0, -1, 1])), "0 to the 2 steps of time_dim, but holds -1"),
    ("reverse_sequence", (X[:0], np.array([0, 1, 0])), "0 steps of time_dim, but holds 1"),
    ("reverse_sequence", (X, np.array([1, 1])), "lengths must have sizes [3], but has [2]"),
    ("reverse_sequence", (X, X[0]), "lengths must be int32 or int64, but is float32"),
    ("reverse_sequence", (X, INDEX[0], 1, -1), "must differ, but both are dimension 1"),
]


@pytest.mark.parametrize(("name", "args", "message"), MISTAKES, ids=[m[2] for m in MISTAKES])
def test_mistakes_are_explained(name, args, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=f"^{name}: ") as caught:
        getattr(opsmith, name)(*args)
    assert message in str(caught.value)


def gradients(device, run, *values):
    leaves = [opsmith.tensor(each, device=device).requires_grad_() for each in values]
    run(*leaves).sum().backward()
    return [leaf.grad.tolist() for leaf in leaves]


def test_an_element_that_is_overwritten_or_has_no_index_gets_no_gradient(device):
    index = opsmith.tensor([1, 0, 1], device=device)
    for run in (lambda x, s: x.scatter(0, index, s), lambda x, s: x.clone().scatter_(0, index, s)):
        assert gradients(device, run, [1.0] * 3, [1.0] * 4) == [[0, 0, 1], [0, 1, 1, 0]]


@pytest.mark.parametrize(
    ("reduce", "include_self", "src", "expected"),
    [
        ("amax", True, [2.0, 2, 1, 2], [[0.25, 1], [0.25, 0.25, 0, 0.25]]),
        ("amax", False, [2.0, 2, 1, 0], [[0, 1], [0.5, 0.5, 0, 0]]),
        ("prod", True, [3.0, 0, 4, 1], [[0, 1], [0, 24, 0, 0]]),
        ("prod", True, [3.0, 0, 4, 0], [[0, 1], [0, 0, 0, 0]]),
        ("prod", False, [3.0, 2, 4, 1], [[0, 1], [8, 12, 6, 24]]),
    ],
)
def test_gradients_at_ties_and_zeros_also_in_place(device, reduce, include_self, src, expected):
    index = opsmith.tensor([0] * 4, device=device)

    def run(x, src):
        return x.clone().scatter_reduce_(0, index, src, reduce, include_self=include_self)

    assert gradients(device, run, [2.0, 5], src) == expected


def test_one_hot_counts_the_classes_where_it_can():
    classes = np.random.default_rng(0).integers(0, 41, (70, 50)).T
    assert_equal(opsmith.one_hot(classes), np.eye(41, dtype=int)[classes])
    with pytest.raises(ValueError, match="num_classes must be given on meta"):
        opsmith.one_hot(opsmith.tensor(classes).to("meta"))


@pytest.mark.parametrize("bounds", [(None, None), (2, 5), (-3, 99), (None, -1), (5, 2)], ids=str)
def test_slice_scatter_copies_around_a_long_slice(bounds):
    x = np.random.default_rng(0).random((3, 7, 300))
    expected, part = x.copy(), np.s_[:, slice(*bounds)]
    expected[part] = src = (x[part] * 9).astype("int16")
    assert_equal(opsmith.slice_scatter(x, src, 1, *bounds), expected)


def test_slice_scatter_and_reverse_sequence_keep_channels_last():
    x = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    for result in (
        opsmith.slice_scatter(x, torch.ones(2, 3, 1, 5), 2, 3),
        opsmith.reverse_sequence(x, torch.tensor([4, 2]), 0, 3),
    ):
        assert result.strides == x.stride()


@pytest.mark.parametrize("shape", [(9, 6), (40, 33, 30), (3, 1, 7, 5)], ids=str)
def test_reverse_sequence_matches_onnx_along_any_two_dimensions(shape):
    from onnx import helper
    from onnx.reference import ReferenceEvaluator

    x = np.arange(math.prod(shape), dtype="float32").reshape(shape)
    for batch, time in np.ndindex(x.ndim, x.ndim):
        if batch == time:
            continue
        lengths = np.random.default_rng(time).integers(0, shape[time] + 1, shape[batch])
        lengths[0] = shape[time]
        node = helper.make_node(
            "ReverseSequence", ["x", "lengths"], ["y"], batch_axis=batch, time_axis=time
        )
        (expected,) = ReferenceEvaluator(node).run(None, {"x": x, "lengths": lengths})
        assert_equal(opsmith.reverse_sequence(x, lengths.astype("int32"), batch, time), expected)
