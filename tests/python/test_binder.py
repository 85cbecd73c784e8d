"""How a Python call finds its overload, and what its arguments become."""

import copy
import enum
import inspect
import pickle
import pydoc
import sys

import numpy as np
import pytest

import opsmith


def bound(function, *args, **kwargs):
    """The call that the dispatcher saw."""
    with opsmith.observe() as calls:
        function(*args, **kwargs)
    return calls[0]


def test_every_schema_has_a_function():
    assert all(callable(getattr(opsmith, schema.name)) for schema in opsmith.schemas())
    assert {"add", "add_", "float32", "tensor"} <= set(opsmith.__all__)


def test_the_first_overload_that_fits_wins(x):
    assert bound(opsmith.add, x, x).schema.overload == "Tensor"
    assert bound(opsmith.add, x, 1).schema.overload == "Scalar"
    assert bound(opsmith.add, 1, x).schema.overload == "Scalar_Tensor"
    assert bound(opsmith.sum, x).schema.overload == ""
    assert bound(opsmith.sum, x, []).schema.overload == "dim_IntList"
    assert bound(opsmith.sum, x.rename("N", "C"), "C").schema.overload == "dim_DimnameList"
    assert bound(opsmith.div, x, x, rounding_mode=None).schema.overload == "Tensor_mode"


def test_defaults_and_keywords_fill_their_places(x):
    call = bound(opsmith.slice, x, step=2, dim=1)
    assert call.arguments[1:] == (1, None, None, 2)
    built_at_run_time = "".join(["al", "pha"])
    assert bound(opsmith.add, x, x, **{built_at_run_time: 3}).arguments[2] == 3
    assert opsmith.neg(input=x).tolist() == opsmith.neg(self=x).tolist() == (-x).tolist()


class Level(enum.IntEnum):
    HIGH = 3


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (True, True),
        (np.True_, True),
        (2, 2),
        (-(2**63), -(2**63)),
        (np.uint8(2), 2),
        (Level.HIGH, 3),
        (0.5, 0.5),
        (np.float16(0.5), 0.5),
        (np.float64(0.5), 0.5),
    ],
)
def test_a_scalar_keeps_its_kind(x, given, expected):
    number = bound(opsmith.mul, x, given).arguments[1]
    assert (type(number), number) == (type(expected), expected)


def test_a_0d_array_is_a_tensor_and_no_number(x):
    assert bound(opsmith.mul, x, np.array(2)).schema.overload == "Tensor"
    with pytest.raises(TypeError, match=r"dim must be int, but is numpy\.ndarray"):
        opsmith.unsqueeze(x, np.array(0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: opsmith.sum(x, 0, 1), "keepdim must be bool, but is int"),
        (lambda x: opsmith.unsqueeze(x, True), "dim must be int, but is bool"),
        (lambda x: opsmith.unsqueeze(x, 1.0), "dim must be int, but is float"),
        (lambda x: opsmith.layer_norm(x, [3], eps=True), "eps must be float, but is bool"),
        (
            lambda x: opsmith.view(x, [6, 1.0]),
            r"size must be int\[\], but is list of int and float",
        ),
        (lambda x: opsmith.view(x, 6), r"size must be int\[\], but is int"),
        (opsmith.cat, r"tensors must be Tensor\[\], but is opsmith\.Tensor"),
        (lambda x: opsmith.exp(None), "self must be Tensor, but is None"),
        (lambda x: opsmith.exp([1.0]), "self must be Tensor, but is list of float"),
        (lambda x: opsmith.exp(np.ndarray), "self must be Tensor, but is type"),
        (lambda x: opsmith.mul(x, np.complex64(1)), "other must be Scalar, but is numpy.complex64"),
        (lambda x: x.unsqueeze(x.dtype), r"dim must be int, but is opsmith\.DType"),
        (opsmith.mm, "mm: mat2 is missing"),
        (lambda x: opsmith.exp(x, x), "expected at most 1 positional argument, but got 2"),
        (lambda x: opsmith.gelu(x, "tanh"), "expected at most 1 positional argument"),
        (lambda x: opsmith.exp(x, base=2), "there is no argument named base"),
        (lambda x: opsmith.exp(x, self=x), "self is given twice"),
        (lambda x: opsmith.exp(x, out=[x]), r"out must be Tensor, but is list of opsmith\.Tensor"),
        (lambda x: opsmith.exp_(x, out=x), "exp_: there is no argument named out"),
        (lambda x: opsmith.view(x, [6], out=x), "it has no out= form"),
        (lambda x: x.view(2, "3"), r"size must be int\[\], but is list of int and str"),
    ],
)
def test_a_call_that_does_not_fit_says_why(x, call, message):
    with pytest.raises(TypeError, match=message):
        call(x)


def test_a_call_that_fits_no_overload_shows_each_signature(x):
    with pytest.raises(TypeError) as raised:
        opsmith.mul(x, other="2")
    assert str(raised.value).splitlines()[:5] == [
        "mul: the arguments (opsmith.Tensor, other=str) fit no overload:",
        "  mul.Tensor(Tensor self, Tensor other) -> Tensor",
        "    other must be Tensor, but is str",
        "  mul.Scalar(Tensor self, Scalar other) -> Tensor",
        "    other must be Scalar, but is str",
    ]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: opsmith.add(x, 2**63), ValueError, "add: other: an int must fit in 64 bits"),
        (lambda x: opsmith.add(x, np.uint64(2**63)), ValueError, r"above 2\*\*63 - 1"),
        (lambda x: opsmith.zeros([-(2**70)]), ValueError, r"zeros: size: .* below -2\*\*63"),
        (lambda x: opsmith.layer_norm(x, [3], eps=10**400), ValueError, "too large for a float"),
        (lambda x: x.to("tpu"), ValueError, 'to: device: unknown device "tpu"'),
        (lambda x: opsmith.mm(x, x), ValueError, r"mm: cannot multiply self \[2, 3\] by mat2"),
        (lambda x: opsmith.gelu(x.to(opsmith.int32)), TypeError, "gelu: .*int32"),
        (lambda x: opsmith.sum(x, 2), IndexError, "sum: dim"),
        (lambda x: opsmith.empty([2**50]), MemoryError, "empty: cannot allocate"),
        (lambda x: opsmith.load_library("missing.so"), RuntimeError, "cannot load .*missing.so"),
        (lambda x: opsmith.load_library("\udcff.so"), RuntimeError, r"cannot load .*\\xff\.so"),
        (lambda x: opsmith.load_library("a\0.so"), ValueError, "null character"),
    ],
)
def test_errors_become_pythons_own(x, call, error, message):
    with pytest.raises(error, match=message):
        call(x)


def test_a_device_may_be_text():
    assert opsmith.zeros([2], device="meta").device == opsmith.Device("meta") == "meta"
    assert opsmith.zeros([2], device=opsmith.Device("cpu")).device != "meta"


def test_a_lone_list_of_sizes_may_be_spread(x):
    assert x.view(3, 2).shape == x.view([3, 2]).shape == x.view((3, -1)).shape == (3, 2)
    assert x.reshape(-1).shape == (6,)
    assert opsmith.zeros(1, 2, 3, 4, 5, dtype=opsmith.int8).shape == (1, 2, 3, 4, 5)


def test_a_method_is_called_on_self_wherever_that_stands(x):
    condition = opsmith.tensor([True, False, True])
    assert x.where(condition, 0).tolist() == [[1, 0, 3], [4, 0, 6]]


def test_writing_forms_return_the_object_that_they_were_given(x):
    out = opsmith.empty([2, 3])
    assert opsmith.add(x, 1, out=out) is out
    assert opsmith.mul_(out, 2) is out
    assert out.sub_(x) is out
    assert out.tolist() == [[3, 4, 5], [6, 7, 8]]
    assert out.copy_(x) is out
    assert opsmith.add(x, 1, out=None) is not x
    assert x.contiguous() is x.to(opsmith.float32) is x


def test_writing_forms_write_through_to_numpy(x):
    array = np.ones((2, 3), np.float32)
    assert opsmith.add_(array, x).tolist() == array.tolist() == [[2, 3, 4], [5, 6, 7]]
    opsmith.neg(x, out=array)
    assert array.tolist() == (-x).tolist()


def test_a_list_that_changes_during_the_call_does_no_harm():
    class Clearing:
        def __index__(self):
            sizes.clear()
            return 2

    sizes = [Clearing(), 3]
    assert opsmith.zeros(sizes).shape == (2, 3)


def test_calls_keep_no_references(x):
    array, sizes = np.ones((2, 3), np.float32), [3, 2]
    before = [sys.getrefcount(each) for each in (x, array, sizes)]
    for _ in range(10):
        opsmith.cat([x, array]), opsmith.view(array, sizes), opsmith.add(x, array, out=x), x[0]
        with pytest.raises(TypeError):
            opsmith.add(array, sizes)
        with pytest.raises(ValueError, match="mm"):
            opsmith.mm(array, x)
    assert [sys.getrefcount(each) for each in (x, array, sizes)] == before


def test_help_shows_name_signature_and_doc(x):
    text = pydoc.render_doc(opsmith.linear, renderer=pydoc.plaintext)
    assert "linear(input, weight, bias=None, *, out=None)" in text
    assert "linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor" in text
    assert "times the transpose of `weight`" in text
    assert "add.Scalar(Tensor self" in opsmith.add.__doc__
    assert opsmith.add_.__name__ == "add_"
    assert str(inspect.signature(x.transpose)) == "(dim0, dim1)"
    assert "mark_weight" in pydoc.render_doc(opsmith.Tensor)


def test_every_function_has_a_signature():
    for schema in opsmith.schemas():
        assert inspect.signature(getattr(opsmith, schema.name)).parameters


def test_a_function_is_a_plain_value(x):
    class Model:
        activation = opsmith.neg

    assert Model().activation(x).tolist() == (-x).tolist()
    assert pickle.loads(pickle.dumps(opsmith.relu)) is copy.deepcopy(opsmith.relu) is opsmith.relu


def test_schemas_describe_the_built_in_ops():
    (mm,) = (schema for schema in opsmith.schemas() if schema.name == "mm")
    assert (mm.library, mm.overload, mm.autocast, mm.differentiable) == (
        "opsmith",
        "",
        "fp16",
        True,
    )
    assert mm.signature == "mm(Tensor self, Tensor mat2) -> Tensor"
    assert mm.doc == "The product of two matrices."
    is_cuda_build = opsmith.sysconfig.get_build_info()["is_cuda_build"]
    assert mm.backends == ["cpu", "meta"] + ["cuda"] * is_cuda_build
    assert set(opsmith.DType) - set(mm.dtypes) == {opsmith.bool}


def test_observe_records_calls_with_their_depth_and_results(x):
    with opsmith.observe() as outer:
        x.exp_()
        with opsmith.observe() as inner:
            opsmith.zeros([2])
        with pytest.raises(ValueError, match="mm"):
            opsmith.mm(x, x)
    opsmith.neg(x)
    assert [(call.schema.name, call.form, call.depth) for call in outer] == [
        ("exp", "in_place", 0),
        ("zeros", "plain", 0),
        ("full", "plain", 1),
        ("mm", "plain", 0),
    ]
    assert [call.schema.name for call in inner] == ["zeros", "full"]
    assert inner[0].results[0].tolist() == [0, 0]
    assert outer[-1].results == ()


class TestUsersLibrary:
    def test_has_its_own_functions_and_schemas(self, probe, x):
        assert probe.accept(x).tolist() == (-x).tolist()
        assert [schema.name for schema in opsmith.schemas(probe)] == [
            "accept",
            "sum_and_difference",
            "throw_a_number",
        ]
        assert opsmith.schemas(probe)[0].library == "probe"
        assert "Negates `self`" in pydoc.render_doc(probe)
        assert not hasattr(opsmith, "accept")
        assert not hasattr(x, "accept")

    def test_loads_once(self, probe):
        assert opsmith.load_library(probe.__file__) is probe

    def test_shows_its_defaults(self, probe):
        expected = "(self, rate=0.5, window=[1, 1], *, scales=None, out=None)"
        assert str(inspect.signature(probe.accept)) == expected

    def test_repeats_one_int_and_widens_ints_to_floats(self, probe, x):
        call = bound(probe.accept, x, 1, 3, scales=(1, 0.5))
        assert repr(call.arguments[1:]) == "(1.0, [3, 3], [1.0, 0.5])"

    def test_gives_and_takes_a_tuple_for_several_results(self, probe, x):
        total, difference = probe.sum_and_difference(x, x)
        assert (total.tolist(), difference.tolist()) == ((x * 2).tolist(), (x * 0).tolist())
        results = probe.sum_and_difference(x, -x, out=(total, difference))
        assert results[0] is total
        assert results[1] is difference
        assert difference.tolist() == (x * 2).tolist()
        with pytest.raises(TypeError, match="out must be a tuple of 2 Tensors"):
            probe.sum_and_difference(x, x, out=(total,))
