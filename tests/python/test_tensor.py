"""Making tensors, and their attributes, operators and indexing."""

import copy
import operator
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import basic_indices

import opsmith


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (1.5, "float32"),
        ([[1, 2.5]], "float32"),
        ([], "float32"),
        ([True, 2], "int64"),
        (range(3), "int64"),
        ((True, False), "bool"),
        (np.float64(0.1), "float64"),
        (np.arange(3, dtype=np.int16), "int16"),
        ([np.ones(2), np.zeros(2)], "float64"),
        (np.arange(3, dtype=">i4"), "int32"),
        (np.array([(1, 2.0), (3, 4.0)], "u1, f4")["f1"], "float32"),
    ],
)
def test_tensor_takes_its_dtype_from_the_data(data, dtype):
    made = opsmith.tensor(data)
    assert (made.dtype.name, made.tolist()) == (dtype, np.array(data).tolist())


def test_tensor_rounds_pythons_numbers_only_to_the_given_dtype():
    assert opsmith.tensor(0.1, opsmith.float64).item() == 0.1
    assert opsmith.tensor([2**63 - 1]).tolist() == [2**63 - 1]
    assert opsmith.tensor([2**70], opsmith.bfloat16).tolist() == [2.0**70]


def test_tensor_copies():
    array = np.broadcast_to(np.float32(1), (2, 2))
    first = opsmith.tensor(array)
    second = opsmith.tensor(first)
    first[0, 0] = 5
    assert (first.tolist(), second.tolist()) == ([[5, 1], [1, 1]], [[1, 1], [1, 1]])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([[1], [2, 3]],), ValueError, "tensor: cannot read data: .*inhomogeneous"),
        (([2**63, -1],), ValueError, "tensor: cannot read data: .*too large"),
        (([300], opsmith.uint8), ValueError, "300 out of bounds for uint8"),
        (([1, None],), TypeError, "but holds NoneType"),
        (("12",), TypeError, "but holds str"),
        ((np.ones(2, np.uint16),), TypeError, "but holds uint16"),
        (([1], "float32"), TypeError, "dtype must be an opsmith dtype, but is 'float32'"),
        (([1], None, 0), TypeError, "device must be a Device or str, but is 0"),
    ],
)
def test_tensor_refuses_what_it_cannot_hold(arguments, error, message):
    with pytest.raises(error, match=message):
        opsmith.tensor(*arguments)


def test_attributes(x):
    t = x.transpose(0, 1)
    assert (t.shape, t.strides, t.ndim, t.numel(), len(t)) == ((3, 2), (1, 3), 2, 6, 3)
    assert (t.dtype, str(t.device), t.is_contiguous()) == (opsmith.float32, "cpu", False)
    assert (repr(t.dtype), t.dtype.itemsize) == ("opsmith.float32", 4)
    assert {t.device: 1}["cpu"] == 1


def test_a_tensor_can_be_weakly_referenced():
    t = opsmith.zeros(1)
    reference = weakref.ref(t)
    assert reference() is t
    del t
    assert reference() is None


def test_names(x):
    named = x.rename("N", None)
    assert (x.names, named.names) == ((None, None), ("N", None))
    assert named.sum("N").tolist() == [5, 7, 9]
    assert named.rename(None).names == (None, None)
    with pytest.raises(TypeError, match="rename: a name must be str or None, but is int"):
        x.rename("N", 1)


def test_one_element_converts_to_a_number():
    values = [opsmith.tensor([value]).item() for value in (True, 2**60 + 1, 0.5)]
    assert repr(values) == repr([True, 2**60 + 1, 0.5])
    t = opsmith.tensor(-2.75)
    assert (float(t), int(t), bool(t), bool(t * 0)) == (-2.75, -2, True, False)
    assert type(int(opsmith.tensor(True))) is int


@pytest.mark.parametrize("convert", [bool, int, float, opsmith.Tensor.item])
def test_several_elements_are_no_number(x, convert):
    with pytest.raises(ValueError, match=r"one element.* sizes \[2, 3\]"):
        convert(x)


@pytest.mark.parametrize("use", [len, iter])
def test_a_0d_tensor_is_no_sequence(use):
    with pytest.raises(TypeError, match="a 0-d tensor has no length"):
        use(opsmith.tensor(1))


def test_repr_shows_values_and_dtype(x):
    assert repr(x) == "tensor([[1., 2., 3.],\n        [4., 5., 6.]], dtype=float32)"
    assert repr(x.to("meta")) == "tensor(..., shape=[2, 3], dtype=float32, device=meta)"


def test_a_0d_tensor_takes_a_numbers_format(x):
    assert f"{x.mean():.2f} {x}" == f"3.50 {x!r}"
    with pytest.raises(TypeError, match="only a 0-d tensor takes a format"):
        format(x, ".2f")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))])
def test_a_tensor_survives_pickling(x, clone):
    original = x.to(opsmith.bfloat16).rename("N", "C")
    assert repr(clone(original)) == repr(original)
    clone(x).neg_()
    assert x[0, 0].item() == 1


ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]
OPERANDS = [2, 0.5, np.int64(2), np.float64(0.5), np.array([1, 2, 3], np.float32)]


@pytest.mark.parametrize("apply", ARITHMETIC)
@pytest.mark.parametrize("other", [*OPERANDS, opsmith.tensor([1.0, 2.0, 3.0])], ids=repr)
def test_operators_take_any_operand_on_either_side(x, apply, other):
    a, b = x.numpy(), np.asarray(other)
    for result, expected in ((apply(x, other), apply(a, b)), (apply(other, x), apply(b, a))):
        assert result.dtype is opsmith.float32
        np.testing.assert_allclose(result.numpy(), expected, rtol=1e-6)


def test_a_numpy_scalar_on_the_left_promotes_as_a_number():
    assert (np.float64(0.5) * opsmith.tensor([2])).dtype is opsmith.float32


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "pow"])
def test_augmented_assignment_writes_in_place(x, name):
    expected = getattr(operator, name)(x.numpy(), 2)
    assert getattr(operator, f"i{name}")(x, 2) is x
    assert x.tolist() == expected.tolist()


def test_negation_and_matrix_product(x):
    a = x.numpy()
    assert (-x).tolist() == (-a).tolist()
    assert (x @ a.T).tolist() == (a @ x.transpose(0, 1)).tolist() == (a @ a.T).tolist()


@pytest.mark.parametrize(
    "name", ["floordiv", "mod", "and_", "or_", "xor", "eq", "ne", "lt", "le", "gt", "ge"]
)
def test_integer_operators_and_comparisons_take_a_number_on_either_side(name):
    apply, a = getattr(operator, name), np.array([-7, 2, 3, 12])
    t = opsmith.tensor(a)
    assert apply(t, 3).tolist() == apply(a, 3).tolist()
    assert apply(3, t).tolist() == apply(3, a).tolist()
    assert apply(t, t[::-1]).tolist() == apply(a, a[::-1]).tolist()


def test_inversion_and_magnitude():
    assert (~opsmith.tensor([5, -1])).tolist() == [-6, 0]
    assert (~opsmith.tensor([True, False])).tolist() == [False, True]
    assert abs(opsmith.tensor([-2.5, 1.0])).tolist() == [2.5, 1.0]


def test_text_that_is_not_unicode_is_refused_by_name(x):
    with pytest.raises(ValueError, match=r"gelu: approximate.*valid Unicode"):
        opsmith.gelu(x, approximate="\ud800")


def test_an_error_does_not_name_a_private_op():
    with pytest.raises(IndexError, match=r"^any: dim must be"):
        opsmith.any(opsmith.tensor([1]), 3)


def test_an_operator_leaves_an_unknown_operand_its_turn(x):
    class Other:
        def __radd__(self, left):
            return "mine"

    assert x + Other() == "mine"
    with pytest.raises(TypeError, match="unsupported operand"):
        x - "text"


def test_numpys_own_functions_take_a_tensor(x):
    array = alias = np.zeros((2, 3), np.float32)
    array += x
    assert array is alias
    assert array.tolist() == x.tolist()
    assert np.isfinite(x).all()
    assert np.add.reduce(x, axis=None) == 21
    np.negative(array, out=x)
    assert x[0].tolist() == [-1, -2, -3]
    with pytest.raises(ValueError, match="NumPy has no bfloat16"):
        np.negative(array, out=x.to(opsmith.bfloat16))


SHAPE = (3, 1, 4, 5)


@settings(max_examples=300, deadline=None, database=None, derandomize=True)
@given(basic_indices(SHAPE, allow_newaxis=True))
def test_indexing_and_assignment_follow_numpy(key):
    array = np.arange(60).reshape(SHAPE)
    t = opsmith.tensor(array)
    assert (t[key].shape, t[key].tolist()) == (array[key].shape, array[key].tolist())
    t[key] = array[key] = -array[key]
    assert t.tolist() == array.tolist()


def test_slices_take_any_bounds(x):
    assert x[0, -(2**70) : 2**70 : 2**70].tolist() == [1]
    assert x[0, :: -(2**70)].tolist() == [3]
    assert x[0, :0][::-1].tolist() == []
    assert [row.tolist() for row in x] == x.tolist()


def test_assignment_broadcasts_casts_and_allows_overlap(x):
    x[:, 0] = 7
    x[0, 1:] = np.array([[8, 9]])
    x[1] += 1
    x[:, 1:] = x[:, :-1]
    assert x.tolist() == [[7, 7, 8], [8, 8, 6]]


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (2, IndexError, "index 2 is out of range for dimension 0, whose size is 2"),
        ((None, 0, -4), IndexError, "index -4 is out of range for dimension 1, whose size is 3"),
        (2**70, IndexError, "cannot fit 'int'"),
        ((0, 0, 0), IndexError, "a 2-d tensor takes at most 2 indices, but got 3"),
        ((..., ...), IndexError, r"only one \.\.\."),
        (slice(None, None, 0), ValueError, "step cannot be zero"),
        (True, TypeError, r"must be an int, a slice, None or \.\.\., but is bool"),
        ([0, 1], TypeError, "but is list of int"),
    ],
)
def test_a_bad_index_is_refused(x, key, error, message):
    with pytest.raises(error, match=message):
        x[key]


def test_a_bad_value_is_not_assigned(x):
    with pytest.raises(TypeError, match="must be a tensor or a number, but is list of int"):
        x[0] = [1, 2, 3]
    with pytest.raises(ValueError, match=r"\[2\]"):
        x[0] = np.zeros(2)
    assert x[0].tolist() == [1, 2, 3]
