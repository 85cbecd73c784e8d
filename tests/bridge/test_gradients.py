"""The schema's gradients in PyTorch's autograd."""

import weakref

import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

from .samples import SAMPLES


def leaf(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


@pytest.mark.parametrize("name", [name for name in SAMPLES if SAMPLES[name].is_differentiable])
def test_gradcheck(kinds, name):
    sample = SAMPLES[name]
    assert torch.autograd.gradcheck(sample.function(kinds), sample.tensors())


def test_a_gradient_has_the_dtype_and_layout_of_its_argument(kinds):
    x = leaf(2, 3, 4, 5, dtype=torch.float64).contiguous(memory_format=torch.channels_last)
    gain = leaf(5)
    ours = torch.autograd.grad(kinds.scale(x, gain).sum(), (x, gain))
    assert_close(ours, torch.autograd.grad((2 * x * gain).sum(), (x, gain)))
    assert ours[0].stride() == x.stride()


def test_a_stated_gradient_wins_over_a_composites_parts(kinds):
    x = leaf(3)
    kinds.reverse_gradient(x, 0.5).sum().backward()
    assert x.grad.tolist() == [-0.5] * 3


def test_a_tensor_that_no_wanted_gradient_reads_is_freed(kinds):
    x = leaf(3)
    hidden = x + 1
    result, alive = kinds.tile(hidden, 2), weakref.ref(hidden.untyped_storage())
    del hidden
    assert alive() is None
    result.sum().backward()
    assert x.grad.tolist() == [2, 2, 2]


def test_changing_a_saved_tensor_through_a_bridged_op_is_found(kinds):
    x, gain = leaf(3), torch.ones(3)
    result = kinds.scale(x, gain)
    kinds.scale_(gain)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_state_that_an_op_changes_gets_no_history(kinds):
    total, count = torch.ones(3), torch.zeros(())
    kinds.accumulate_(total, leaf(3), count)
    assert (total.requires_grad, count.requires_grad) == (True, False)


def test_a_leaf_can_be_changed_only_under_no_grad(kinds):
    x = torch.ones(3, requires_grad=True)
    with pytest.raises(RuntimeError, match="leaf Variable that requires grad"):
        kinds.scale_(x)
    with pytest.raises(RuntimeError, match="store: target is a leaf that requires grad"):
        kinds.store(x, torch.zeros(3))
    assert x.tolist() == [1, 1, 1]
    with torch.no_grad():
        assert kinds.scale_(x).tolist() == [2, 2, 2]


def test_a_missing_gradient_is_an_error_in_backward(kinds):
    result, target = kinds.tile(leaf(3), 2, True), torch.zeros(3)
    with pytest.raises(RuntimeError, match="backward of tile: the op has no gradient for x"):
        result.sum().backward()
    kinds.store(target, leaf(3))
    with pytest.raises(RuntimeError, match="backward of store: the op has no gradient for what"):
        target.sum().backward()


def test_second_and_forward_derivatives_are_refused_and_not_dropped(kinds):
    x = leaf(3)
    with pytest.raises(RuntimeError, match="backward of scale: the gradient has no gradient"):
        torch.autograd.grad(kinds.scale(x).sum(), x, create_graph=True)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="jvp"):
        kinds.scale(forward_ad.make_dual(torch.ones(3), torch.ones(3)))


def test_a_checkpointed_block_is_run_again(kinds):
    tensors = SAMPLES["composite"].tensors()
    result = torch.utils.checkpoint.checkpoint(kinds.mlp, *tensors, use_reentrant=False)
    expected = torch.autograd.grad(SAMPLES["composite"].reference(*tensors).sum(), tensors)
    assert_close(torch.autograd.grad(result.sum(), tensors), expected)


def test_a_gradient_that_is_passed_on_does_not_share_the_callers_memory(builtin):
    x, given = leaf(3), torch.ones(3)
    builtin.add(x, x).backward(given)
    builtin.add(x, 1).backward(given)
    assert (x.grad.tolist(), given.tolist()) == ([3, 3, 3], [1, 1, 1])


def test_a_backward_pass_can_be_traced_though_its_forward_was_not(kinds):
    x, gain = leaf(2, 3), leaf(3)
    result = kinds.scale(x, gain)
    traced = make_fx(lambda grad: torch.autograd.grad(result, (x, gain), grad))(torch.ones(2, 3))
    grad = torch.randn(2, 3)
    assert_close(traced(grad), torch.autograd.grad(2 * x * gain, (x, gain), grad))


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("alias", [lambda y: y, lambda y: y.view(2), lambda y: y[0]])
def test_an_argument_may_share_memory_with_the_changed_one(kinds, alias, is_compiled):
    def step(x):
        y, z = x.clone(), x.clone()
        return kinds.multiply_(y, alias(y)) + kinds.scale_(z, alias(z))

    torch.compiler.reset()
    run = torch.compile(step, fullgraph=True, backend="aot_eager") if is_compiled else step
    x = leaf(2)
    expected = torch.autograd.grad((3 * x * alias(x)).sum(), x)
    assert_close(torch.autograd.grad(run(x).sum(), x), expected)


@pytest.mark.parametrize("name", ["formula", "C++ on other ops", "kernel that writes"])
def test_gradients_may_be_zero_tensors_or_batched(kinds, name):
    sample = SAMPLES[name]
    function, tensors = sample.function(kinds), tuple(sample.tensors())
    result = function(*tensors)
    first = result[0] if isinstance(result, tuple) else result
    assert not any(each.any() for each in torch.autograd.grad(first.sgn().sum(), tensors))
    jacobian = torch.autograd.functional.jacobian
    assert_close(jacobian(function, tensors, vectorize=True), jacobian(sample.reference, tensors))
