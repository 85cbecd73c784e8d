"""Casts that autocast must make, and casts that it must not."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import opsmith

from ..support.cases import CASES
from ..support.exchange import map_tensors, tensors_in, to_torch
from ..support.schema import OVERLOADS


def with_policy(*policies):
    return [overload for overload, entry in OVERLOADS.items() if entry.autocast in policies]


def assert_equal(actual, expected):
    torch.testing.assert_close(to_torch(actual), to_torch(expected), rtol=0, atol=0, equal_nan=True)


CASTING = with_policy("fp16", "fp32", "promote", "set_dtype", "append_dtype")
DOUBLINGS = [
    lambda w: w.mul_(2),
    lambda w: w.addcmul_(w.clone(), opsmith.ones_like(w)),
    lambda w: opsmith.add(w, w, out=w),
    lambda w: w.unsqueeze(0).copy_(w * 2),
    lambda w: torch.from_dlpack(w).mul_(2),
]


@pytest.mark.parametrize("overload", with_policy("fp16"))
def test_a_weight_that_changes_inside_a_region_is_cast_again(overload):
    case = CASES[overload][-1]
    arguments = case.place(case.make(torch.float32))
    weights = [t.mark_weight() for t in tensors_in(arguments) if t.dtype.is_floating_point]
    with opsmith.autocast(opsmith.bfloat16):
        for double in DOUBLINGS:
            case.run(arguments)
            for weight in weights:
                double(weight)
            assert_equal(case.run(arguments), case.run(map_tensors(opsmith.clone, arguments)))


@pytest.mark.parametrize("overload", CASTING)
def test_float64_and_integers_are_never_cast(overload):
    case = CASES[overload][0]
    for dtype in {torch.float64, torch.int64}.intersection(case.dtypes):
        if (case.name, dtype) in (("addcdiv", torch.int64), ("dist", torch.int64)):
            continue  # one of their tensors must be floating
        arguments = case.place(case.make(dtype))
        with opsmith.autocast(opsmith.bfloat16):
            inside = case.run(arguments)
        assert_equal(inside, case.run(arguments))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
@pytest.mark.parametrize("overload", [name for name in CASTING if OVERLOADS[name].has_out])
def test_calls_that_name_their_output_are_never_cast(overload, dtype):
    case = CASES[overload][0]
    arguments = case.place(case.make(dtype))
    expected = case.run(arguments)
    out = map_tensors(opsmith.zeros_like, expected)
    with opsmith.autocast(opsmith.bfloat16):
        assert_equal(case.run(arguments, out=out), expected)
        if case.entry.has_in_place:
            assert_equal(case.run(arguments, "_"), expected)


@pytest.mark.parametrize("overload", with_policy("set_dtype"))
def test_a_dtype_that_is_given_is_obeyed(overload):
    case = CASES[overload][0]
    arguments = case.place(case.make(torch.float16))
    with opsmith.autocast(opsmith.float16):
        assert case.run(arguments).dtype is opsmith.float32
        for dtype in (opsmith.float16, opsmith.bfloat16, opsmith.float64):
            assert case.run(arguments, dtype=dtype).dtype is dtype


def test_totals_beyond_float16_are_finite_in_a_region():
    x = opsmith.full([4], 40000.0, dtype=opsmith.float16)
    with opsmith.autocast(opsmith.float16):
        assert opsmith.sum(x).item() == opsmith.cumsum(x, 0)[3].item() == 160000
        assert opsmith.prod(x[:2]).item() == opsmith.cumprod(x, 0)[1].item() == 40000**2
        assert opsmith.norm(x).item() == 80000


@pytest.mark.parametrize(
    "join", [opsmith.cat, opsmith._cat, opsmith.stack], ids=["cat", "_cat", "stack"]
)
@pytest.mark.parametrize("low", [opsmith.float16, opsmith.bfloat16], ids=str)
def test_joining_loses_nothing_of_either_16_bit_type(join, low):
    precise, large = (
        opsmith.tensor([1025.0], opsmith.float16),
        opsmith.tensor([2.0**40], opsmith.bfloat16),
    )
    for parts, dtype in [
        ([precise, precise], opsmith.float16),
        ([large, large], opsmith.bfloat16),
        ([large, precise], opsmith.float32),
    ]:
        with opsmith.autocast(low):
            joined = join(parts)
        assert (joined.dtype, joined.flatten().tolist()) == (dtype, [p.item() for p in parts])


def dtype_of_a_product():
    return opsmith.mm(opsmith.ones([1, 1]), opsmith.ones([1, 1])).dtype


@pytest.mark.parametrize("overload", with_policy("fp16", "fp32"))
def test_an_error_leaves_the_regions_as_they_were(overload):
    case = CASES[overload][0]
    arguments = case.place(case.make(torch.float32))
    # None of these ops takes tensors on two devices, or has a result of 16 dimensions.
    devices = iter(["meta"] + ["cpu"] * 9)
    spoiled = map_tensors(lambda tensor: tensor.to(next(devices)), arguments)
    if len(tensors_in(arguments)) == 1:
        spoiled = arguments | {"out": opsmith.zeros([1] * 16)}
    with opsmith.autocast(opsmith.bfloat16):
        for inner in (opsmith.autocast(opsmith.float16), opsmith.autocast(opsmith.float16, False)):
            with pytest.raises(ValueError, match=case.name), inner:
                case.run(spoiled)
            assert dtype_of_a_product() is opsmith.bfloat16
        with pytest.raises(ValueError, match=case.name):
            case.run(spoiled)
        assert dtype_of_a_product() is opsmith.bfloat16
    assert dtype_of_a_product() is opsmith.float32


def test_each_thread_has_its_own_regions():
    theirs = opsmith.autocast(opsmith.float16)
    with opsmith.autocast(opsmith.bfloat16), ThreadPoolExecutor(1) as other:
        assert other.submit(dtype_of_a_product).result() is opsmith.float32
        other.submit(theirs.__enter__).result()
        assert dtype_of_a_product() is opsmith.bfloat16
        assert other.submit(dtype_of_a_product).result() is opsmith.float16
        other.submit(theirs.__exit__).result()
        assert dtype_of_a_product() is opsmith.bfloat16
