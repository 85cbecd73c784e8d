"""Regions as Python sees them. The policies themselves are tested in C++."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import opsmith
from opsmith import bfloat16, float16, float32


def product_dtype():
    square = opsmith.zeros([2, 2])
    return opsmith.mm(square, square).dtype


@pytest.fixture
def weight():
    return opsmith.tensor([[1.0, 1.0, 1.0]]).mark_weight()


def test_ops_follow_their_policies(x, weight):
    with opsmith.autocast(bfloat16):
        low = opsmith.linear(x.numpy(), weight)
        assert (low.dtype, low.relu().dtype, low.exp().dtype) == (bfloat16, bfloat16, float32)
        assert low.sum().dtype is opsmith.cat([low, x[:, :1]]).dtype is float32
        assert opsmith.linear(x, weight, out=opsmith.empty([2, 1])).dtype is float32
        with pytest.raises(RuntimeError, match="binary_cross_entropy_with_logits"):
            opsmith.binary_cross_entropy(weight, weight)


def test_regions_nest_and_end_on_an_exception():
    with opsmith.autocast(bfloat16):
        with opsmith.autocast(bfloat16, enabled=False):
            assert (product_dtype(), opsmith.is_autocast_enabled()) == (float32, False)
        with pytest.raises(KeyError), opsmith.autocast(float16):
            raise KeyError
        assert product_dtype() is opsmith.autocast_dtype() is bfloat16
    assert (product_dtype(), opsmith.autocast_dtype()) == (float32, None)


def test_one_object_serves_many_regions():
    half = opsmith.autocast(float16)
    with half as outer:
        product_dtype()
        with half as inner:
            assert product_dtype() is float16
        assert product_dtype() is float16
    assert product_dtype() is float32
    assert (outer.report().copied, inner.report().copied) == (6, 2)


def test_a_decorator_makes_each_call_a_region():
    decorated = opsmith.autocast(float16)(product_dtype)
    assert (decorated(), product_dtype(), decorated()) == (float16, float32, float16)
    assert decorated.__name__ == "product_dtype"
    with pytest.raises(TypeError, match="generator or coroutine"):
        opsmith.autocast(float16)(lambda: (yield))


def test_an_override_lasts_for_its_region():
    with opsmith.autocast(float16):
        with opsmith.autocast(float16, overrides={"mm": "fp32"}):
            assert product_dtype() is float32
        assert product_dtype() is float16


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((float32,), ValueError, "must be float16 or bfloat16, but is float32"),
        (("float16",), TypeError, "dtype must be opsmith.float16 or opsmith.bfloat16"),
        ((float16, 0), TypeError, "enabled must be bool, but is 0"),
        ((float16, True, {"mmm": "fp32"}), ValueError, 'no op is named "mmm"'),
        ((float16, True, {"mm": "fp64"}), ValueError, 'unknown autocast policy "fp64"'),
        ((float16, True, {opsmith.mm: "fp32"}), TypeError, "overrides must map str to str"),
    ],
)
def test_a_bad_region_never_opens(arguments, error, message):
    with pytest.raises(error, match=message) as raised, opsmith.autocast(*arguments):
        pass
    assert raised.traceback  # which would keep a half-made region alive
    assert not opsmith.is_autocast_enabled()


def test_the_report_shows_a_cache_hit(x, weight):
    with opsmith.autocast(bfloat16) as region:
        for _ in range(3):
            opsmith.linear(x, weight)
    casts = [(c.op, c.argument, c.target, c.how, c.count) for c in region.report().casts]
    assert casts == [
        ("linear", "input", bfloat16, "copied", 3),
        ("linear", "weight", bfloat16, "copied", 1),
        ("linear", "weight", bfloat16, "cached", 2),
    ]
    assert "linear  weight    float32  bfloat16  cached" in str(region.report())


@pytest.mark.parametrize(
    "double",
    [
        lambda w: w.mul_(2),
        lambda w: w.__setitem__(0, 2),
        lambda w: w.numpy().fill(2),
        lambda w: w[0].numpy().fill(2),
        lambda w: torch.from_dlpack(w).mul_(2).sum(),
    ],
    ids=["op", "assignment", "numpy", "numpy through a view", "pytorch"],
)
def test_a_write_to_a_weight_is_seen_even_if_its_export_is_gone(x, weight, double):
    with opsmith.autocast(bfloat16) as region:
        assert opsmith.linear(x, weight).tolist() == [[6], [15]]
        double(weight)
        assert opsmith.linear(x, weight).tolist() == [[12], [30]]
        opsmith.linear(x, weight)
    assert region.report().cached == 1


@pytest.mark.parametrize("imported", [False, True])
def test_a_weight_in_shared_memory_is_never_cached(x, weight, imported):
    array = np.ones((1, 3), np.float32) if imported else weight.numpy()
    shared = opsmith.from_dlpack(array).mark_weight() if imported else weight
    with opsmith.autocast(bfloat16) as region:
        opsmith.linear(x, shared)
        array *= 2
        assert opsmith.linear(x, shared).tolist() == [[12], [30]]
    assert region.report().cached == 0


def test_threads_that_share_one_object_keep_their_own_regions():
    half = opsmith.autocast(float16)
    entered, may_leave = threading.Event(), threading.Event()

    def enter_second_and_leave_last():
        before = product_dtype()
        with half:
            entered.set()
            assert may_leave.wait(60)
            return before, product_dtype()

    with ThreadPoolExecutor(1) as pool:
        with half:
            other = pool.submit(enter_second_and_leave_last)
            assert entered.wait(60)
        ours = product_dtype()
        may_leave.set()
        assert (ours, other.result()) == (float32, (float32, float16))


def test_another_thread_can_close_a_generator_that_holds_a_region():
    def steps():
        with opsmith.autocast(float16):
            yield

    generator = steps()
    next(generator)
    assert product_dtype() is float16
    with ThreadPoolExecutor(1) as pool:
        pool.submit(generator.close).result()
    assert product_dtype() is float32
