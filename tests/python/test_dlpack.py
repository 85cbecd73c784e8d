"""Sharing memory with NumPy and PyTorch."""

import weakref

import numpy as np
import pytest
import torch

import opsmith

NUMPY_DTYPES = [dtype.name for dtype in opsmith.DType if dtype is not opsmith.bfloat16]

VIEWS = {
    "whole": lambda a: a,
    "transposed": lambda a: a.T,
    "stepped": lambda a: a[1:, ::2],
    "reversed": lambda a: a[::-1, ::-2],
    "broadcast": lambda a: np.broadcast_to(a[0], (2, 4)),
    "0-d": lambda a: a[1, 1, ...],
}


class Unversioned:
    """An array from before DLPack 1.0."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
@pytest.mark.parametrize("view", VIEWS)
def test_a_numpy_array_goes_there_and_back_without_a_copy(dtype, view):
    array = VIEWS[view](np.arange(12).reshape(3, 4).astype(dtype))
    t = opsmith.from_dlpack(array)
    assert t.dtype.name == dtype
    assert t.strides == tuple(stride // array.itemsize for stride in array.strides)
    for back in (t.numpy(), np.from_dlpack(t), np.asarray(t)):
        assert back.__array_interface__["data"] == array.__array_interface__["data"]
        assert (back.dtype, back.strides) == (array.dtype, array.strides)


@pytest.mark.parametrize("dtype", opsmith.DType)
def test_a_pytorch_tensor_goes_there_and_back_without_a_copy(dtype):
    source = torch.arange(12).reshape(3, 4).to(getattr(torch, dtype.name))[1:].T
    t = opsmith.from_dlpack(source)
    back = torch.from_dlpack(t)
    assert (t.dtype, t.tolist()) == (dtype, source.tolist())
    assert (back.data_ptr(), back.stride()) == (source.data_ptr(), source.stride())
    assert back.dtype == source.dtype


def test_empty_and_misaligned_arrays_work():
    assert torch.from_dlpack(opsmith.exp(np.zeros((0, 3)))).shape == (0, 3)
    assert opsmith.exp(torch.zeros(2, 0)).numpy().shape == (2, 0)
    misaligned = np.zeros(13, np.uint8)[1:].view(np.float32)
    opsmith.add_(misaligned, 2)
    assert misaligned.tolist() == [2, 2, 2]


def test_numpy_gets_bfloat16_as_a_float32_copy(x):
    t = x.to(opsmith.bfloat16)
    assert (t.numpy().dtype, np.asarray(t).tolist()) == (np.float32, x.tolist())
    with pytest.raises(ValueError, match="NumPy has no bfloat16"):
        np.asarray(t, copy=False)


def test_pytorch_gets_a_copy_in_place_of_negative_strides(x):
    flipped = x[:, ::-1]
    for taken in (torch.from_dlpack(flipped), torch.as_tensor(flipped)):
        assert taken.tolist() == flipped.tolist()
    assert torch.from_dlpack(flipped.__dlpack__()).tolist() == flipped.tolist()
    with pytest.raises(BufferError, match="cannot hold negative strides"):
        torch.from_dlpack(flipped, copy=False)


def test_pytorch_shares_a_negative_stride_that_is_never_used(x):
    torch.from_dlpack(x[:1][::-1]).zero_()
    assert x.tolist() == [[0, 0, 0], [4, 5, 6]]


def test_a_taker_can_ask_for_a_copy(x):
    assert not np.shares_memory(np.from_dlpack(x, copy=True), x.numpy())
    assert not np.shares_memory(np.array(x), x.numpy())


def test_read_only_stays_read_only():
    array = np.ones(3, np.float32)
    array.flags.writeable = False
    t = opsmith.from_dlpack(array)
    assert t[1:].is_read_only
    assert not t[1:].numpy().flags.writeable
    for write in (t.neg_, lambda: opsmith.neg(t, out=array), lambda: t.__setitem__(0, 2)):
        with pytest.raises(ValueError, match="read-only"):
            write()
    with pytest.raises(BufferError, match=r"DLPack 1\.0 or later"):
        t.__dlpack__()
    assert array.tolist() == [1, 1, 1]


def test_the_unversioned_protocol_works_both_ways(x):
    array = np.ones(3, np.float32)
    opsmith.neg_(Unversioned(array))
    assert array.tolist() == [-1, -1, -1]
    assert np.shares_memory(np.from_dlpack(Unversioned(x)), x.numpy())


def test_a_capsule_can_be_taken_once(x):
    capsule = x.__dlpack__(max_version=(1, 0))
    assert opsmith.from_dlpack(capsule).tolist() == x.tolist()
    with pytest.raises(ValueError, match="has not been used yet"):
        opsmith.from_dlpack(capsule)


@pytest.mark.parametrize(
    "hold",
    [lambda t: t[1:], lambda t: t.numpy(), torch.from_dlpack, lambda t: t.__dlpack__()],
    ids=["view", "numpy", "pytorch", "untaken capsule"],
)
def test_memory_lasts_exactly_as_long_as_its_last_holder(hold):
    array = np.ones(4)
    alive = weakref.ref(array)
    holder = hold(opsmith.from_dlpack(array))
    del array
    assert alive() is not None
    del holder
    assert alive() is None


def test_a_pytorch_tensor_is_held_exactly_as_long_as_it_is_used():
    array = np.ones(4)
    alive = weakref.ref(array)
    t = opsmith.from_dlpack(torch.from_numpy(array))
    del array
    assert alive() is not None
    del t
    assert alive() is None


@pytest.mark.parametrize("give", [np.asarray, torch.from_numpy])
def test_a_refused_array_is_let_go(give):
    array = np.ones(2, np.complex64)
    alive = weakref.ref(array)
    with pytest.raises(TypeError, match=r"exp: self: the array's dtype must be .* is complex64"):
        opsmith.exp(give(array))
    del array
    assert alive() is None


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: opsmith.from_dlpack([1]), TypeError, "must have __dlpack__, but is list of int"),
        (lambda: opsmith.exp(np.array(["a"])), TypeError, "exp: self: .* cannot be shared"),
        (lambda: opsmith.exp(torch.ones(1).to_sparse()), TypeError, "cannot be shared"),
        (lambda: opsmith.exp(torch.ones(1, dtype=torch.cfloat)), TypeError, "is complex64"),
        (lambda: opsmith.exp(torch.tensor([1j]).conj().imag), ValueError, "resolve_neg"),
        (lambda: opsmith.exp(np.ones([1] * 17)), ValueError, "exp: self: .*17"),
        (lambda: opsmith.empty([1], device="meta").numpy(), ValueError, "but is on meta"),
        (lambda: np.from_dlpack(opsmith.empty([1], device="meta")), BufferError, "is on meta"),
        (lambda: opsmith.empty([1]).__dlpack__(dl_device=(2, 0)), BufferError, "its own device"),
    ],
)
def test_what_cannot_be_shared_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    "use", [opsmith.exp, opsmith.from_dlpack, opsmith.tensor, lambda t: opsmith.cat([t])]
)
def test_a_tensor_that_requires_grad_is_refused(use):
    leaf = torch.zeros(2, requires_grad=True)
    with pytest.raises(ValueError, match=r"requires grad.*opsmith\.torch.*detach"):
        use(leaf)
    assert use(leaf.detach()).shape == (2,)


def test_importing_opsmith_imports_no_array_package(run_python):
    program = """
import sys, opsmith
print(opsmith.zeros([2]) + 1, opsmith.sysconfig.get_build_info()["is_cuda_build"] in (True, False))
print({"numpy", "torch", "yaml"} & set(sys.modules))
"""
    assert run_python(program) == "tensor([1., 1.], dtype=float32) True\nset()"
